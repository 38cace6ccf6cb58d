// Package matrix connects the chat engine to a Matrix homeserver, as an ordinary
// account. It does not read encrypted rooms.
//
// One copy at a time syncs; all of them send. They share one access token, so
// the server takes them for one device, and a transaction id means the same from each.
package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// forever is the age allowed to what cannot change.
const forever = 365 * 24 * time.Hour

// Options say which account to be.
type Options struct {
	// Homeserver is the address of its client API.
	Homeserver string
	Token      string
	// Pace replaces the default of [chat.Traits.Pace].
	Pace time.Duration
	Log  *slog.Logger
}

// Platform is a Matrix account.
type Platform struct {
	opts Options
	http *http.Client

	self      chatio.Cache[*mautrix.Client]
	stamps    chatio.Cache[int64]       // by event
	others    chatio.Cache[[]id.UserID] // by room
	encrypted chatio.Cache[bool]        // by room
	names     chatio.Cache[string]      // by room and account
}

// New makes a platform. It does not call the homeserver.
func New(opts Options) (*Platform, error) {
	if opts.Token == "" || strings.ContainsFunc(opts.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the Matrix token should be one word, the access_token that signing in gave")
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	return &Platform{opts: opts, http: chatio.NewClient()}, nil
}

// Traits implements [chat.Platform]. Every edit is an event that the room keeps, so the pace is slow.
func (p *Platform) Traits() chat.Traits {
	return chat.Traits{
		Name:      "matrix",
		Dialect:   Dialect,
		PostsOnce: true,
		FileBytes: 10 << 20,
		Pace:      cmp.Or(p.opts.Pace, 2*time.Second),
		Typing:    typingLife * 2 / 3,
	}
}

// bot is the platform once it knows whose the token is.
type bot struct {
	*Platform
	api *mautrix.Client
}

func (p *Platform) signIn(ctx context.Context) (bot, error) {
	api, err := p.self.Get("", forever, func() (*mautrix.Client, error) {
		api, err := mautrix.NewClient(p.opts.Homeserver, "", p.opts.Token)
		if err != nil {
			return nil, err
		}
		api.Client = p.http
		me, err := api.Whoami(ctx)
		if status(err) == http.StatusNotFound {
			return nil, fmt.Errorf("there is no Matrix client API at %s", p.opts.Homeserver)
		}
		if err != nil {
			return nil, unlessLimited(err)
		}
		api.UserID = me.UserID
		return api, nil
	})
	return bot{p, api}, err
}

// Check tries the token, and names the account that it belongs to.
func (p *Platform) Check(ctx context.Context) (string, error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return "", refusedToken(err)
	}
	return b.api.UserID.String(), nil
}

// Rights lists the configured rooms that the bot cannot work in.
func (p *Platform) Rights(ctx context.Context, chats []string) (problems []string, _ error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return nil, err
	}
	for _, room := range chats {
		joined, err := b.joined(ctx, id.RoomID(room))
		if err != nil {
			return problems, err
		}
		if !joined {
			problems = append(problems, "the bot is not in the room "+room+"; have a user of Belay invite it")
			continue
		}
		encrypted, err := b.isEncrypted(ctx, id.RoomID(room))
		if err != nil {
			return problems, err
		}
		if encrypted {
			problems = append(problems, "the room "+room+" is encrypted, so the bot cannot read it; use one that is not")
		}
	}
	return problems, nil
}
