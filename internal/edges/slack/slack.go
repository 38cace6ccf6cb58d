// Package slack connects the chat engine to Slack, by Socket Mode.
//
// Web API calls go through slack-go/slack. The socket is read here: that library's
// client reconnects by itself and queues acknowledgements across connections,
// and catching up has to know exactly when a connection was live.
//
// Slack spreads events over all of an app's connections, so copies need no leader.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// Options say which app to be.
type Options struct {
	BotToken, AppToken string
	// APIURL replaces Slack's own address.
	APIURL string
	// Pace replaces the default of [chat.Traits.Pace].
	Pace time.Duration
	Log  *slog.Logger
}

// Platform is a Slack app in one workspace.
type Platform struct {
	opts Options
	base string
	http *http.Client
	api  *slack.Client

	self    chatio.Cache[*slack.AuthTestResponse]
	members chatio.Cache[[]string]
	names   chatio.Cache[string]
	directs chatio.Cache[chat.Place]
}

// New makes a platform. It does not call Slack.
func New(opts Options) (*Platform, error) {
	if strings.HasPrefix(opts.BotToken, "xapp-") || strings.HasPrefix(opts.AppToken, "xoxb-") {
		return nil, errors.New("the Slack tokens are mixed up: bot_token begins with xoxb-, and app_token with xapp-")
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	p := &Platform{opts: opts, base: chatio.BaseURL(opts.APIURL, "https://slack.com", "/api"), http: chatio.NewClient()}
	p.api = slack.New(opts.BotToken, slack.OptionAppLevelToken(opts.AppToken), slack.OptionAPIURL(p.base+"/"), slack.OptionHTTPClient(p.http))
	return p, nil
}

// Traits implements [chat.Platform]. The pace keeps one reply within a workspace's 50 edits a minute.
func (p *Platform) Traits() chat.Traits {
	return chat.Traits{
		Name: "slack", Dialect: Dialect, PostsOnce: true, FileBytes: 100 << 20,
		Pace: cmp.Or(p.opts.Pace, 1500*time.Millisecond), Typing: time.Minute,
	}
}

// Check tries both tokens, and describes the bot that they belong to.
func (p *Platform) Check(ctx context.Context) (string, error) {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return "", refusedToken(err, "bot_token")
	}
	if _, err := p.socketURL(ctx); err != nil {
		return "", err
	}
	return fmt.Sprintf("@%s in %s", me.User, me.Team), nil
}

func (p *Platform) whoAmI(ctx context.Context) (*slack.AuthTestResponse, error) {
	return p.self.Get("", 24*time.Hour, func() (*slack.AuthTestResponse, error) {
		me, err := p.api.AuthTestContext(ctx)
		return me, p.inDoubt(err)
	})
}

// InGroup implements [chat.Grouper] for a user group's id.
func (p *Platform) InGroup(ctx context.Context, account, group string) (bool, error) {
	members, err := p.members.Get(group, 30*time.Second, func() ([]string, error) {
		members, err := p.api.GetUserGroupMembersContext(ctx, group)
		if is(err, "no_such_subteam", "missing_scope", "plan_upgrade_required", "paid_teams_only") {
			p.opts.Log.Warn("a configured user group cannot be read, so it lets nobody in",
				"group", group, "error", p.failure(err))
			return nil, nil
		}
		return members, p.failure(err)
	})
	return slices.Contains(members, account), err
}
