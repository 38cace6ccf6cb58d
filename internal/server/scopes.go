package server

import (
	"context"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/streams"
)

// CheckScopes reports a rule whose scope names something that is not there. A user
// who has been removed still counts, so that removing one cannot keep an owner from starting.
func CheckScopes(ctx context.Context, store *streams.Store, cfg *config.Config) error {
	if err := cfg.CheckScopes(); err != nil || !cfg.ScopesUsers() {
		return err
	}
	names, err := directory.New(store).Names(ctx)
	if err != nil {
		return err
	}
	return cfg.CheckScopeUsers(names)
}
