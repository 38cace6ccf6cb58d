// Package discord connects the chat engine to Discord.
//
// It has a small client of its own. The usual library, discordgo, advances its
// sequence before an event is handled, cannot resume in another process, cannot
// send a nonce, and repeats a POST after a 502.
//
// One copy at a time holds the gateway; all of them send.
package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// Options say which bot to be.
type Options struct {
	Token string
	// APIURL replaces Discord's own address.
	APIURL string
	// Pace replaces the default of [chat.Traits.Pace].
	Pace time.Duration
	// IdentifyGap replaces the five seconds that Discord wants between two new sessions.
	IdentifyGap time.Duration
	Log         *slog.Logger
}

// Platform is a Discord bot.
type Platform struct {
	opts   Options
	base   string
	http   *http.Client
	limits limits

	self       chatio.Cache[user]
	channels   chatio.Cache[channel]
	roles      chatio.Cache[[]string] // by account
	guildRoles chatio.Cache[[]role]
}

// New makes a platform. It does not call Discord.
func New(opts Options) (*Platform, error) {
	opts.Token = strings.TrimPrefix(opts.Token, "Bot ")
	if opts.Token == "" || strings.ContainsFunc(opts.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the Discord token should be one word, as the Bot page of the developer portal gave it")
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	opts.IdentifyGap = cmp.Or(opts.IdentifyGap, 5*time.Second)
	return &Platform{
		opts: opts,
		base: chatio.BaseURL(opts.APIURL, "https://discord.com", "/api/v10"),
		http: chatio.NewClient(),
	}, nil
}

// Traits implements [chat.Platform]. The pace keeps within a channel's five writes in five seconds.
func (p *Platform) Traits() chat.Traits {
	return chat.Traits{
		Name: "discord", Dialect: Dialect, PostsOnce: true, FileBytes: 10 << 20,
		Pace: cmp.Or(p.opts.Pace, 1200*time.Millisecond), Typing: 8 * time.Second,
	}
}

// Check tries the token, and describes the bot that it belongs to. It spends no Identify.
func (p *Platform) Check(ctx context.Context) (string, error) {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return "", refusedToken(err)
	}
	app, err := p.application(ctx)
	if err != nil {
		return "", err
	}
	const messageContent = 1<<18 | 1<<19 // for verified and unverified apps
	if app.Flags&messageContent == 0 {
		return "", errNoIntent
	}
	return "@" + me.Username, nil
}

type application struct {
	ID    string
	Flags int
}

func (p *Platform) application(ctx context.Context) (app application, err error) {
	err = p.call(ctx, http.MethodGet, "/applications/@me", nil, &app)
	return app, err
}

var errNoIntent = fmt.Errorf("%w: turn on Message Content Intent on the Bot page of Discord's developer portal",
	chat.ErrRejected)

// refusedToken marks the error after which listening again cannot help.
func refusedToken(err error) error {
	if answer, ok := errors.AsType[*apiError](err); ok && answer.Status == http.StatusUnauthorized {
		return fmt.Errorf("%w: Discord does not know the token; reset it on the Bot page of the developer portal",
			chat.ErrRejected)
	}
	return err
}

type user struct {
	ID       string `json:"id"`
	Username string `json:"username"`
	Bot      bool   `json:"bot"`
	// Display is the name that they chose to be shown by.
	Display string `json:"global_name"`
}

func (u user) name() string { return cmp.Or(u.Display, u.Username) }

func (p *Platform) whoAmI(ctx context.Context) (user, error) {
	return p.self.Get("", 24*time.Hour, func() (me user, err error) {
		err = p.call(ctx, http.MethodGet, "/users/@me", nil, &me)
		return me, err
	})
}

type channel struct {
	ID          string `json:"id"`
	Type        int    `json:"type"`
	Name        string `json:"name"`
	Guild       string `json:"guild_id"`
	Parent      string `json:"parent_id"`
	LastMessage string `json:"last_message_id"`
}

func (c channel) direct() bool { return c.Type == 1 }

// place takes only a thread's parent for its chat. A channel's parent is a category.
func (c channel) place() chat.Place {
	if 10 <= c.Type && c.Type <= 12 {
		return chat.Place{Chat: c.Parent, Thread: c.ID}
	}
	return chat.Place{Chat: c.ID}
}

func (p *Platform) channel(ctx context.Context, id string) (channel, error) {
	return p.channels.Get(id, 24*time.Hour, func() (c channel, err error) {
		err = p.call(ctx, http.MethodGet, channelPath(chat.Place{Chat: id}), nil, &c)
		return c, err
	})
}

// channelPath is a place's path in the API, to which a thread is a channel.
func channelPath(in chat.Place) string {
	return "/channels/" + url.PathEscape(cmp.Or(in.Thread, in.Chat))
}

type guild struct {
	ID, Name string
	// Permissions are the bot's, as a decimal number.
	Permissions string
}

// guilds lists the first 200 servers that the bot is in.
func (p *Platform) guilds(ctx context.Context) (list []guild, err error) {
	err = p.call(ctx, http.MethodGet, "/users/@me/guilds", nil, &list)
	return list, err
}

// InGroup implements [chat.Grouper] for a role's id. No two servers share one,
// so a role counts in direct messages too.
func (p *Platform) InGroup(ctx context.Context, account, role string) (bool, error) {
	roles, err := p.roles.Get(account, 30*time.Second, func() (roles []string, _ error) {
		guilds, err := p.guilds(ctx)
		for _, guild := range guilds {
			var member struct{ Roles []string }
			err := p.call(ctx, http.MethodGet, "/guilds/"+guild.ID+"/members/"+url.PathEscape(account), nil, &member)
			if err != nil && !is(err, unknownMember) && !errors.Is(err, chat.ErrGone) {
				return nil, err
			}
			roles = append(roles, member.Roles...)
		}
		return roles, err
	})
	return slices.Contains(roles, role), err
}

// epoch is when ids begin, in milliseconds. An id's top 42 bits count from it.
const epoch = 1420070400000

// idBefore is the greatest id that is older than t.
func idBefore(t time.Time) uint64 { return uint64(max(t.UnixMilli()-epoch, 1))<<22 - 1 }

func timeOf(id string) time.Time { return time.UnixMilli(int64(number(id)>>22) + epoch) }

func number(id string) uint64 {
	n, _ := strconv.ParseUint(id, 10, 64)
	return n
}
