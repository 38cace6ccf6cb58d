package slack

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// neededScopes says what is lost without each scope of the manifest in docs/slack.md.
var neededScopes = []struct{ scope, without string }{
	{"chat:write", "the bot cannot reply"},
	{"app_mentions:read", "mentions may not arrive"},
	{"im:history", "direct messages do not arrive"},
	{"channels:history", "threads in public channels are not followed"},
	{"groups:history", "threads in private channels are not followed"},
	{"mpim:history", "group conversations are not followed"},
	{"im:write", "no notification can be sent"},
	{"files:read", "people's files cannot be fetched"},
	{"files:write", "long replies and files cannot be sent"},
	{"users:read", "the agent gets people's ids in place of their names"},
	{"channels:read", "the agent gets channels' ids in place of their names, and less is caught up after an outage"},
}

// Rights lists what the app lacks for its work, and for the chats that are configured.
func (p *Platform) Rights(ctx context.Context, chats []string) (problems []string, _ error) {
	header, err := p.call(ctx, "auth.test", nil, &struct{}{})
	if err != nil {
		return nil, p.inDoubt(err)
	}
	granted := strings.Split(strings.ReplaceAll(header.Get("X-OAuth-Scopes"), " ", ""), ",")
	for _, need := range neededScopes {
		if header.Get("X-OAuth-Scopes") != "" && !slices.Contains(granted, need.scope) {
			problems = append(problems, fmt.Sprintf("without the scope %s, %s; add it, and install the app again",
				need.scope, need.without))
		}
	}
	for _, id := range chats {
		var info struct {
			Channel struct {
				Member bool `json:"is_member"`
				Direct bool `json:"is_im"`
			}
		}
		_, err := p.call(ctx, "conversations.info", url.Values{"channel": {id}}, &info)
		switch {
		case is(err, "channel_not_found") || err == nil && !info.Channel.Member && !info.Channel.Direct:
			problems = append(problems, "the app is not in the channel "+id+"; invite it there")
		case err != nil && !is(err, "missing_scope"):
			return problems, p.inDoubt(err)
		}
	}
	return problems, nil
}
