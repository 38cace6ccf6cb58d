package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/internal/transport/wire"
)

// app is what every command shares: the standard streams, and how to reach Belay.
type app struct {
	in       io.Reader
	out, err io.Writer

	data, config, as, url string
	// loggedIn says that url is from `belay login`, and not the flag. With local, a login is never used.
	loggedIn, local bool
}

func (a *app) flags(root *cobra.Command) {
	f := root.PersistentFlags()
	f.StringVar(&a.data, "data", "", "the data `folder` (default $BELAY_DATA, or the user's data directory)")
	f.StringVar(&a.config, "config", "", "the configuration `file`; client commands use the NATS that it names")
	f.StringVar(&a.url, "url", "", "reach the web edge at this `URL`, with the token in $BELAY_TOKEN or your login")
	f.StringVar(&a.as, "as", "", "act as this `user`, with their role")
}

func (a *app) printJSON(v any) error { return term.NewOutput(a.out).JSON(v) }

// connection is a client, and the operator's settings for the command registry.
type connection struct {
	*client.Client
	commands config.Commands
	close    func()
}

// connect reaches Belay as the flags or the login say. via names the surface in the log.
func (a *app) connect(ctx context.Context, via string) (*connection, error) {
	if err := a.chooseServer(); err != nil {
		return nil, err
	}
	if a.url != "" {
		return a.dialRemote(ctx, via)
	}
	c, err := a.dial(via)
	if err != nil || a.as == "" {
		return c, err
	}
	c.Client, err = c.AsUser(ctx, a.as)
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// loadConfig reads the file that --config names. An older `up` on configured
// NATS names only its file in connection.json, so then that is read instead.
func (a *app) loadConfig() (*config.Config, error) {
	cfg, err := config.Load(a.config)
	if err != nil || cfg.NATS.URL != "" {
		return cfg, err
	}
	dataDir, err := config.DataDir(a.data)
	if err != nil {
		return nil, err
	}
	if info, err := connect.ReadInfo(dataDir); err == nil && info.NATSURL == "" && info.Servers.URL == "" {
		return config.Load(info.Config)
	}
	return cfg, nil
}

func (a *app) dial(via string) (*connection, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	if cfg.NATS.URL != "" {
		return dialConfigured(cfg, via)
	}
	dataDir, err := config.DataDir(a.data)
	if err != nil {
		return nil, err
	}
	info, err := connect.ReadInfo(dataDir)
	if err != nil {
		return nil, err
	}
	c, err := client.Local(dataDir, client.Options{Via: via, Brief: true})
	if err != nil {
		return nil, err
	}
	return &connection{Client: c, commands: info.Commands, close: c.Close}, nil
}

// whoAmI has little patience, so that a wrong address is reported at once.
func whoAmI(ctx context.Context, address, token string) (wire.Me, error) {
	var me wire.Me
	conn, err := wire.NewConn(address, token, time.Second)
	if err == nil {
		defer conn.Close()
		err = conn.Do(ctx, wire.Request{Method: http.MethodGet, Path: "/v1/me"}, &me)
	}
	if errors.Is(err, events.ErrInvalid) {
		return me, exitError{exitUsage, err}
	}
	return me, err
}

func (a *app) dialRemote(ctx context.Context, via string) (*connection, error) {
	if a.as != "" {
		return nil, usageError("--as cannot go with --url: the token says who you are")
	}
	token, fromLogin, err := a.token()
	if err != nil {
		return nil, err
	}
	me, err := whoAmI(ctx, a.url, token)
	if fromLogin {
		err = explainLogin(a.url, err)
	}
	if err != nil {
		return nil, err
	}
	c, err := client.Remote(ctx, a.url, token, client.Options{Via: via, Brief: true})
	if err != nil {
		return nil, err
	}
	return &connection{Client: c, commands: me.Commands, close: c.Close}, nil
}

func dialConfigured(cfg *config.Config, via string) (*connection, error) {
	nc, err := connect.Configured(cfg.NATS.Servers(), "belay "+via)
	if err != nil {
		return nil, err
	}
	options := server.ClientOptions(cfg)
	options.Via = via
	c, err := client.New(nc, options)
	if err != nil {
		nc.Close()
		return nil, err
	}
	return &connection{Client: c, commands: cfg.Commands, close: func() { c.Close(); nc.Close() }}, nil
}

// withOperator is for commands that write an edge's state, which takes the
// operator's client even when they act for the user that --as names.
func (a *app) withOperator(ctx context.Context, do func(operator *client.Client, by events.Principal) error) error {
	if err := a.chooseServer(); err != nil {
		return err
	}
	asOperator := *a
	asOperator.as = ""
	asOperator.local = true // the choice is made, and --as had a part in it
	c, err := asOperator.connect(ctx, "cli")
	if err != nil {
		return err
	}
	defer c.close()
	by := c.Client
	if a.as != "" {
		if by, err = c.AsUser(ctx, a.as); err != nil {
			return err
		}
	}
	return do(c.Client, by.Principal())
}
