package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/connect"
)

// tokenTool is `belay token`, with the flags that its commands share.
type tokenTool struct {
	*app
	user   string
	asJSON bool
}

func tokenCommand(a *app) *cobra.Command {
	t := &tokenTool{app: a}
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Manage the tokens and sign-in links of the HTTP API and the web app",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().BoolVar(&t.asJSON, "json", false, "print JSON")
	cmd.AddCommand(t.create(), t.list(), t.revoke(), t.link())
	return cmd
}

// about makes a command whose argument, or --user, is a user.
func (t *tokenTool) about(use, short string, run func(*cobra.Command, *connection) error) *cobra.Command {
	cmd := &cobra.Command{Use: use + " [USER]", Short: short, Args: cobra.MaximumNArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && t.user != "" {
			return usageError("name the user once: as the argument, or with --user")
		} else if len(args) == 1 {
			t.user = args[0]
		}
		c, err := t.connect(cmd.Context(), "cli")
		if err != nil {
			return err
		}
		defer c.close()
		return run(cmd, c)
	}}
	cmd.Flags().StringVar(&t.user, "user", "", "the `user`, in place of the argument")
	return cmd
}

// holder is whom a new token is for. Over HTTP the default is the caller, who may not be admin.
func (t *tokenTool) holder(c *connection) string {
	if t.url != "" {
		return cmp.Or(t.user, c.Principal().User)
	}
	return cmp.Or(t.user, events.Operator)
}

func (t *tokenTool) create() *cobra.Command {
	var name, runner string
	var lifetime time.Duration
	cmd := t.about("create", "Make a token for a user (default you), and print it once", func(cmd *cobra.Command, c *connection) error {
		want := client.Token{User: t.holder(c), Name: name, Runner: runner}
		if cmd.Flags().Changed("runner") {
			want.Kind = client.TokenRunner // an empty name must not make a token that can do everything
		}
		if lifetime < 0 {
			return usageError("--expires cannot be negative")
		} else if lifetime > 0 {
			want.Expires = time.Now().Add(lifetime).UTC()
		}
		token, secret, err := c.CreateToken(cmd.Context(), want)
		if err != nil {
			return err
		}
		if t.asJSON {
			return t.printJSON(struct {
				client.Token
				Secret string `json:"token"`
			}{token, secret})
		}
		fmt.Fprintln(t.out, secret)
		power := "acts as " + plain.Line(token.User)
		if token.Runner != "" {
			power = fmt.Sprintf("can only be %s's runner %s, in `belay runner`", plain.Line(token.User), token.Runner)
		}
		fmt.Fprintf(t.err, "This token %s. It is not shown again. To end it: belay token revoke %s\n", power, token.ID)
		return nil
	})
	cmd.Flags().StringVar(&name, "name", "", "a `note` of what the token is for")
	cmd.Flags().StringVar(&runner, "runner", "", "make a token that can only be the user's runner of this `name`")
	cmd.Flags().DurationVar(&lifetime, "expires", 0, "how long it lasts, like 720h (default until it is revoked)")
	return cmd
}

func (t *tokenTool) list() *cobra.Command {
	return t.about("list", "List the live tokens, links and signed-in browsers", func(cmd *cobra.Command, c *connection) error {
		list := c.Tokens
		if by := c.Principal(); by.Role != events.Admin && cmp.Or(t.user, by.User) == by.User {
			list = c.OwnTokens
		}
		tokens, err := list(cmd.Context())
		if err != nil {
			return err
		}
		tokens = slices.DeleteFunc(tokens, func(k client.Token) bool { return t.user != "" && k.User != t.user })
		if t.asJSON {
			return t.printJSON(tokens)
		}
		const minute = "2006-01-02 15:04"
		w := tabwriter.NewWriter(t.out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "ID\tUSER\tKIND\tCREATED\tEXPIRES\tNAME")
		for _, k := range tokens {
			name := strings.TrimSpace(k.Runner + " " + k.Name)
			expires := "never"
			if !k.Expires.IsZero() {
				expires = k.Expires.Local().Format(minute)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n",
				k.ID, plain.Line(k.User), k.Kind, k.Created.Local().Format(minute), expires, plain.Line(name))
		}
		return w.Flush()
	})
}

func (t *tokenTool) revoke() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "End a token, its open streams and the browsers that signed in with it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := t.connect(cmd.Context(), "cli")
			if err != nil {
				return err
			}
			defer c.close()
			id, _, _ := strings.Cut(strings.TrimPrefix(args[0], "belay_"), "_") // the token itself will do
			if err := c.RevokeToken(cmd.Context(), id); err != nil {
				return err
			}
			if t.asJSON {
				return t.printJSON(map[string]string{"revoked": id})
			}
			fmt.Fprintf(t.out, "Revoked %s.\n", id)
			return nil
		},
	}
}

func (t *tokenTool) link() *cobra.Command {
	var asQR bool
	const short = "Print a link that signs a browser in once, as a user (default you)"
	cmd := t.about("link", short, func(cmd *cobra.Command, c *connection) error {
		base, err := t.webURL()
		if err != nil {
			return err
		}
		link, err := web.Link(cmd.Context(), c.Client, base, t.holder(c), "")
		if err != nil {
			return err
		}
		if t.asJSON {
			return t.printJSON(map[string]string{"link": link})
		}
		if asQR {
			return t.printQR(link)
		}
		fmt.Fprintln(t.out, link)
		return nil
	})
	cmd.Flags().BoolVar(&asQR, "qr", false, "print it as a QR code too, for a phone's camera")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if asQR && t.asJSON {
			return usageError("--qr cannot go with --json")
		}
		return nil
	}
	return cmd
}

const unreachableByPhone = `A phone cannot open this link, because %s is this machine's name for itself.
Do one of these, and then make another link:

  On a private network, start Belay on this machine's address there:
    belay up --listen ADDRESS:7311
  Behind a TLS proxy, or when listening on 0.0.0.0, say in the configuration where phones find Belay:
    [web]
    url = "https://belay.example.com"

docs/phone.md has both recipes.`

func (t *tokenTool) printQR(link string) error {
	address, err := url.Parse(link)
	if err != nil {
		return err
	}
	if err := term.NewOutput(t.out).QR(link); err != nil {
		return err
	}
	fmt.Fprintln(t.out, link)
	notes := term.NewOutput(t.err)
	if host := address.Hostname(); isOwnHost(host) {
		notes.Line(term.Alert, fmt.Sprintf(unreachableByPhone, host))
	} else {
		notes.Line(term.Plain, "Scan it with the phone's camera. It signs in whoever opens it first.")
	}
	return nil
}

// isOwnHost reports whether a host means whichever machine uses it.
func isOwnHost(host string) bool {
	ip := net.ParseIP(host)
	return ip.IsLoopback() || ip.IsUnspecified() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

// webURL is where people reach the web edge.
func (t *tokenTool) webURL() (string, error) {
	if t.url != "" {
		return serverURL(t.url), nil
	}
	cfg, err := config.Load(t.config)
	switch {
	case err != nil:
		return "", err
	case cfg.Web.URL != "":
		return cfg.Web.URL, nil
	case cfg.NATS.URL != "":
		return "", usageError("set web.url in the configuration, to say where the web edge is")
	}
	dataDir, err := config.DataDir(t.data)
	if err != nil {
		return "", err
	}
	info, err := connect.ReadInfo(dataDir)
	if cfg, unread := config.Load(info.Config); unread == nil && cfg.Web.URL != "" {
		return cfg.Web.URL, err
	}
	return info.URL, err
}
