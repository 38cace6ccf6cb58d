package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/identity/login"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/transport/wire"
)

// loginTool is `belay login` and `belay logout`.
type loginTool struct {
	*app
	dataDir                   string
	asJSON, status, noBrowser bool
}

func loginCommand(a *app) *cobra.Command {
	t := &loginTool{app: a}
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Log in to a Belay server, so that later commands and editors use it",
		Long: "Log in to a Belay server, so that later commands and editors use it with no flag.\n\n" +
			"You approve the login in a browser, on this machine or any other. If $BELAY_TOKEN is set,\n" +
			"that token is kept instead. With no URL, it logs in to the same server again.",
		Example: "  belay login https://belay.example.com",
		GroupID: groupSetup,
		Args:    cobra.MaximumNArgs(1),
		PreRunE: t.prepare,
		RunE: func(cmd *cobra.Command, args []string) error {
			named := append(args, a.url)[0]
			switch {
			case len(args) == 1 && a.url != "":
				return usageError("name the server once: as the argument, or with --url")
			case t.status && named != "":
				return usageError("--status takes no URL")
			case t.status:
				return t.showStatus(cmd.Context())
			}
			return t.logIn(cmd.Context(), named)
		},
	}
	cmd.Flags().BoolVar(&t.status, "status", false, "only say where you are logged in, and as whom")
	cmd.Flags().BoolVar(&t.noBrowser, "no-browser", false, "print the page's address, and do not open it")
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print the server and the user as JSON")
	return cmd
}

func logoutCommand(a *app) *cobra.Command {
	t := &loginTool{app: a}
	cmd := &cobra.Command{
		Use:     "logout",
		Short:   "Forget the login, and revoke the token that it made",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		PreRunE: t.prepare,
		RunE:    func(cmd *cobra.Command, _ []string) error { return t.logOut(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print the server, and whether a token was revoked, as JSON")
	return cmd
}

func (t *loginTool) prepare(cmd *cobra.Command, _ []string) (err error) {
	if t.as != "" || t.config != "" {
		return usageError("%s takes neither --as nor --config", cmd.Name())
	}
	t.dataDir, err = config.DataDir(t.data)
	return err
}

func (t *loginTool) logIn(ctx context.Context, named string) error {
	earlier, _ := readLogin(t.dataDir) // a spoilt file is about to be replaced
	if named == "" && earlier.URL == "" {
		return usageError("name the server, as in: belay login https://belay.example.com")
	}
	now := savedLogin{URL: serverURL(cmp.Or(named, earlier.URL))}
	given := strings.Trim(os.Getenv("BELAY_TOKEN"), " \t\r\n\ufeff")
	if named == "" && given != "" {
		return usageError("$BELAY_TOKEN is set, so name the server that it is for, or unset it to use the browser")
	}
	if err := os.MkdirAll(t.dataDir, 0o700); err != nil {
		return err
	}
	if u, err := url.Parse(now.URL); err == nil && u.Scheme == "http" && !isOwnHost(u.Hostname()) {
		term.NewOutput(t.err).Line(term.Alert, "This is not an https address, so the network can read your token.")
	}
	if given != "" {
		t.note("Using the token in $BELAY_TOKEN.")
		now.Token = given
	} else {
		result, err := t.askBrowser(ctx, now.URL)
		if err != nil {
			return err
		}
		now.Token = result.Token
		now.Expires = result.Expires
		now.Made = true
	}
	if now.URL == earlier.URL && now.Token == earlier.Token {
		now = earlier
	}
	me, err := whoAmI(ctx, now.URL, now.Token)
	if err != nil {
		return err
	}
	now.TokenID = me.Token
	if err := now.write(t.dataDir); err != nil {
		return err
	}
	if earlier.Made && earlier.Token != now.Token {
		if err := earlier.revoke(ctx); err != nil {
			term.NewOutput(t.err).Line(term.Alert, "About your earlier login: "+err.Error())
		}
	}
	return t.report(now, me)
}

// askBrowser waits for a person to approve a login.
func (t *loginTool) askBrowser(ctx context.Context, address string) (wire.LoginResult, error) {
	var result wire.LoginResult
	first, err := wire.Anonymous(address, time.Second)
	if err != nil {
		return result, exitError{exitUsage, err}
	}
	defer first.Close()
	machine, _ := os.Hostname() // without it, the page says that the machine has no name
	var ticket wire.LoginTicket
	start := wire.Request{Method: http.MethodPost, Path: "/v1/logins", Body: wire.LoginStart{Machine: machine}}
	switch err := first.Do(ctx, start, &ticket); {
	case errors.Is(err, events.ErrInvalid):
		return result, exitError{exitUsage, err}
	case errors.Is(err, events.ErrUnauthenticated):
		return result, fmt.Errorf("%s is too old to log in by the browser; put a token in $BELAY_TOKEN", address)
	case err != nil:
		return result, err
	}

	page := address + "/#/login"
	notes := term.NewOutput(t.err)
	notes.Line(term.Plain, "Open this page, on any device:\n\n  "+page+"\n\nand type this code there:\n")
	notes.Line(term.Bold, "  "+ticket.Code+"\n")
	notes.Line(term.Faint, fmt.Sprintf("Waiting, for up to %d minutes.", login.Lifetime/time.Minute))
	if notes.Terminal && !t.noBrowser {
		openInBrowser(page)
	}

	// The server ends the wait when the code expires, and a restart of it does not.
	conn, err := wire.Anonymous(address, login.Lifetime)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	pause := retry.Backoff{First: 250 * time.Millisecond, Max: 2 * time.Second}
	for err == nil && result.Token == "" {
		if err = pause.Wait(ctx); err == nil {
			err = conn.Do(ctx, wire.Request{Method: http.MethodPost, Path: "/v1/login-token", Body: ticket}, &result)
		}
	}
	return result, err
}

// openInBrowser does what it can. The address has been printed in any case.
func openInBrowser(address string) {
	var opener *exec.Cmd
	switch {
	case os.Getenv("SSH_CONNECTION") != "":
		return // it would open on a screen that the person is not at
	case runtime.GOOS == "darwin":
		opener = exec.Command("open", address)
	case runtime.GOOS == "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		opener = exec.Command("xdg-open", address)
	default:
		return
	}
	go func() { _ = opener.Run() }()
}

func (t *loginTool) showStatus(ctx context.Context) error {
	saved, err := readLogin(t.dataDir)
	if err != nil {
		return err
	}
	if saved.URL == "" {
		return errors.New("you are not logged in")
	}
	me, err := whoAmI(ctx, saved.URL, saved.Token)
	if err != nil {
		return explainLogin(saved.URL, err)
	}
	return t.report(saved, me)
}

func (t *loginTool) report(saved savedLogin, me wire.Me) error {
	if t.namesOwnBelay(t.dataDir) {
		t.note("%s has a Belay of its own. Commands that name that folder use it, unless you add --url.", t.dataDir)
	}
	if t.asJSON {
		return t.printJSON(struct {
			URL     string      `json:"url"`
			User    string      `json:"user"`
			Role    events.Role `json:"role"`
			TokenID string      `json:"token_id"`
			Expires time.Time   `json:"expires,omitzero"`
		}{saved.URL, me.User, me.Role, me.Token, saved.Expires})
	}
	text := fmt.Sprintf("Logged in to %s as %s, with the %s role", saved.URL, me.User, me.Role)
	if !saved.Expires.IsZero() {
		text += ", until " + saved.Expires.Local().Format("2006-01-02 15:04")
	}
	term.NewOutput(t.out).Line(term.Plain, text+".")
	return nil
}

// logOut forgets the token even if its server is away, since the person may be leaving the machine.
func (t *loginTool) logOut(ctx context.Context) error {
	saved, unread := readLogin(t.dataDir)
	if t.url != "" && saved.URL != serverURL(t.url) {
		return fmt.Errorf("you are not logged in to %s", t.url)
	}
	if err := os.Remove(config.LoginPath(t.dataDir)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	did := "Logged out of " + saved.URL + "."
	switch {
	case unread != nil:
		did = "Removed a login that could not be read. If its token is still listed in the web app, revoke it there."
	case saved.URL == "":
		did = "You were not logged in."
	case !saved.Made:
		did += " The token was yours, and still works; `belay token revoke " + saved.TokenID + "` ends it."
	default:
		if err := saved.revoke(ctx); err != nil {
			return fmt.Errorf("the login is forgotten here, but %w", err)
		}
	}
	if t.asJSON {
		return t.printJSON(map[string]any{"url": saved.URL, "revoked": saved.Made})
	}
	term.NewOutput(t.out).Line(term.Plain, did)
	return nil
}

// revoke succeeds for a token that has ended already.
func (l savedLogin) revoke(ctx context.Context) error {
	c, err := client.Remote(ctx, l.URL, l.Token, client.Options{Via: "cli"})
	if err == nil {
		defer c.Close()
		err = c.RevokeToken(ctx, l.TokenID)
	}
	if err == nil || errors.Is(err, events.ErrUnauthenticated) {
		return nil
	}
	return fmt.Errorf("its token %s was not revoked (%w); revoke it at %s/#/tokens", l.TokenID, err, l.URL)
}
