package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/transport/connect"
)

// chooseServer sets a.url to the server of `belay login`, unless the command says where
// else to go. It never chooses by what happens to answer, and if two Belays could be
// meant, it says which it took.
func (a *app) chooseServer() error {
	if a.url != "" && !a.loggedIn || a.config != "" || a.as != "" || a.local {
		return nil
	}
	dataDir, err := config.DataDir(a.data)
	if err != nil || !hasLogin(dataDir) {
		return err
	}
	if a.namesOwnBelay(dataDir) {
		if a.data == "" {
			a.note("Using the Belay in $BELAY_DATA, and not your login. --url reaches that.")
		}
		a.local = true
		return nil
	}
	saved, err := readLogin(dataDir)
	if err != nil {
		return err
	}
	if runsOn(dataDir) && a.url != saved.URL {
		a.note("Using %s, where you are logged in. For this machine's `belay up`, add --data %s",
			saved.URL, shellQuote(dataDir))
	}
	a.url = saved.URL
	a.loggedIn = true
	return nil
}

func (a *app) note(format string, args ...any) {
	term.NewOutput(a.err).Line(term.Faint, fmt.Sprintf(format, args...))
}

func runsOn(dataDir string) bool {
	_, err := connect.ReadInfo(dataDir)
	return err == nil
}

// namesOwnBelay reports whether --data or $BELAY_DATA names a folder that has a Belay.
func (a *app) namesOwnBelay(dataDir string) bool {
	named := a.data != "" || os.Getenv("BELAY_DATA") != ""
	return named && (runsOn(dataDir) || embedded.HasStore(dataDir))
}

// noteLoginUnused is for a command that works only on a store, which a login cannot reach.
func (a *app) noteLoginUnused() {
	dataDir, err := config.DataDir(a.data)
	if err == nil && a.config == "" && hasLogin(dataDir) && !a.namesOwnBelay(dataDir) {
		a.note("This command works on the store in %s, and not on the server where you are logged in.", dataDir)
	}
}

// token returns the one for a.url. $BELAY_TOKEN goes only to a server that --url names,
// and a login's token only to its own.
func (a *app) token() (secret string, fromLogin bool, _ error) {
	if given := os.Getenv("BELAY_TOKEN"); given != "" && !a.loggedIn {
		return given, false, nil
	}
	dataDir, err := config.DataDir(a.data)
	if err != nil {
		return "", false, err
	}
	saved, err := readLogin(dataDir)
	if err != nil {
		return "", false, err
	}
	if saved.URL != serverURL(a.url) {
		return "", false, usageError("--url needs `belay login %s` first, or a token in $BELAY_TOKEN; "+
			"an admin makes one with `belay token create USER`", shellQuote(a.url))
	}
	return saved.Token, true, nil
}

// explainLogin says what to do about a login that its server does not take.
func explainLogin(address string, err error) error {
	switch {
	case errors.Is(err, events.ErrUnauthenticated):
		return events.ErrUnauthenticated.With(
			"your login to %s has expired or been revoked; run `belay login` again, or `belay logout`", address)
	case errors.Is(err, events.ErrUnavailable):
		return events.ErrUnavailable.With("%v (you are logged in there, until `belay logout`)", err)
	}
	return err
}
