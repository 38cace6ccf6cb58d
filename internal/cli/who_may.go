package cli

import (
	"context"
	"net/http"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/transport/wire"
)

// whoMay says who may answer a gate. Names are left out if they cannot be read, as a viewer cannot.
func (a *app) whoMay(ctx context.Context, s *client.Session, gate events.Gate) string {
	state, err := s.State(ctx)
	if err != nil {
		return answers.WhoMay(gate, events.Summary{}, nil)
	}
	users, _ := a.users(ctx)
	return answers.WhoMay(gate, state.Summary(), users)
}

func (a *app) users(ctx context.Context) (users []events.User, err error) {
	if a.url == "" {
		err = a.withOperator(ctx, func(operator *client.Client, _ events.Principal) error {
			users, err = operator.Users(ctx)
			return err
		})
		return users, err
	}
	token, _, err := a.token()
	if err != nil {
		return nil, err
	}
	conn, err := wire.NewConn(a.url, token, time.Second)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var list struct {
		Users []events.User `json:"users"`
	}
	err = conn.Do(ctx, wire.Request{Method: http.MethodGet, Path: "/v1/users"}, &list)
	return list.Users, err
}
