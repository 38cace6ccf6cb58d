package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// These are the calls about users and tokens, over HTTP. One that is sent again after
// its answer was lost may report that the user exists, or that the token is gone.

func (r *remote) users(ctx context.Context, by events.Principal) ([]events.User, error) {
	var out wire.UserList
	query := url.Values{"accounts": {"true"}}
	err := r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/users", Query: query}, &out)
	return out.Users, err
}

// onUser makes a request of one user, and returns the user as it leaves them.
func (r *remote) onUser(ctx context.Context, by events.Principal, method, name string, body any) (events.User, error) {
	var user events.User
	if err := events.CheckKey("user name", name); err != nil {
		return user, err
	}
	err := r.call(ctx, by, wire.Request{Method: method, Path: "/v1/users/" + url.PathEscape(name), Body: body}, &user)
	return user, err
}

func (r *remote) addUser(ctx context.Context, by events.Principal, user events.User) error {
	body := wire.NewUser{Name: user.Name, Role: user.Role, Accounts: user.Accounts}
	return r.call(ctx, by, wire.Request{Method: http.MethodPost, Path: "/v1/users", Body: body}, new(events.User))
}

// tokens lists one user's tokens, or with an empty name everyone's.
func (r *remote) tokens(ctx context.Context, by events.Principal, user string) ([]Token, error) {
	var out struct {
		Tokens []Token `json:"tokens"`
	}
	query := url.Values{"all": {"true"}}
	if user != "" {
		query = url.Values{"user": {user}}
	}
	err := r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/tokens", Query: query}, &out)
	return out.Tokens, err
}

func (r *remote) createToken(ctx context.Context, by events.Principal, t Token) (Token, string, error) {
	var out struct {
		Token
		Secret string `json:"token"`
	}
	body := wire.NewToken{User: t.User, Kind: string(t.Kind), Name: t.Name, Runner: t.Runner, Expires: t.Expires}
	err := r.call(ctx, by, wire.Request{Method: http.MethodPost, Path: "/v1/tokens", Body: body}, &out)
	return out.Token, out.Secret, err
}

func (r *remote) revokeToken(ctx context.Context, by events.Principal, id string) error {
	if id == "" {
		return errNoToken(id)
	}
	path := "/v1/tokens/" + url.PathEscape(id)
	return r.call(ctx, by, wire.Request{Method: http.MethodDelete, Path: path}, new(struct{}))
}
