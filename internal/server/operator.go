package server

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/web"
)

// admitOperator returns the operator's token and a new sign-in link, and revokes
// those of this folder's earlier starts. After a crash the token that
// connection.json still held is kept, so that scripts which read it go on working.
func (u Up) admitOperator(ctx context.Context, env edges.Env, previous string) (token, link string, err error) {
	host, _ := os.Hostname()
	name := events.Cut("belay up on "+host+":"+u.DataDir, events.MaxKeyBytes)
	kept, _, err := env.Client.Authenticate(ctx, previous)
	token = previous
	if errors.Is(err, events.ErrUnauthenticated) {
		kept, token, err = env.Client.CreateToken(ctx, client.Token{
			User: events.Operator,
			Kind: client.TokenLocal,
			Name: name,
		})
	}
	if err != nil {
		return "", "", err
	}
	all, err := env.Client.Tokens(ctx)
	for _, t := range all {
		if err == nil && t.Name == name && t.ID != kept.ID && t.Kind != client.TokenAPI {
			err = env.Client.RevokeToken(ctx, t.ID)
		}
	}
	if err == nil {
		link, err = web.Link(ctx, env.Client, cmp.Or(u.Config.Web.URL, env.URL), events.Operator, name)
	}
	if err != nil {
		return token, "", err
	}
	return token, link, nil
}
