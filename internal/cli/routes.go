package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/connect"
)

// routesApp is what the subcommands of `belay routes` share.
type routesApp struct {
	*app
	json bool
}

func routesCommand(a *app) *cobra.Command {
	r := &routesApp{app: a}
	cmd := &cobra.Command{
		Use:     "routes",
		Short:   "List webhook routes and schedules, try them, or resend replies",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return r.list() },
	}
	cmd.PersistentFlags().BoolVar(&r.json, "json", false, "print JSON")
	cmd.AddCommand(r.testCommand(), r.fireCommand(), r.deadCommand(), r.resendCommand(), r.dropCommand())
	return cmd
}

// load reads --config, else the file that `belay up` is running with, else the one that it would find.
func (r *routesApp) load() ([]*webhook.Route, []*webhook.Schedule, error) {
	path := r.config
	if path == "" {
		dataDir, err := config.DataDir(r.data)
		if err != nil {
			return nil, nil, err
		}
		info, err := connect.ReadInfo(dataDir)
		path = config.Find(info.Config)
		if path == "" && err != nil {
			return nil, nil, usageError("Belay is not running, so name its configuration with --config")
		}
	}
	cfg, err := config.Load(path)
	if err != nil {
		return nil, nil, err
	}
	return webhook.Load(cfg)
}

func (r *routesApp) print(rows [][]string) error {
	w := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = plain.Line(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

func (r *routesApp) list() error {
	routes, schedules, err := r.load()
	if err != nil {
		return err
	}
	type entry struct {
		Name    string    `json:"name"`
		Path    string    `json:"path,omitempty"`
		Scheme  string    `json:"scheme,omitempty"`
		Cron    string    `json:"cron,omitempty"`
		Next    time.Time `json:"next,omitzero"`
		Agent   string    `json:"agent"`
		ReplyTo string    `json:"reply_to"`
	}
	agent := func(a config.Action) string {
		if a.DeliverOnly {
			return "(none)"
		}
		return cmp.Or(a.Agent, "(default)")
	}
	entries := []entry{}
	rows := [][]string{{"NAME", "TRIGGER", "AGENT", "REPLIES"}}
	for _, route := range routes {
		e := entry{
			Name:    route.Name,
			Path:    "/webhooks/" + route.Name,
			Scheme:  route.Config.Scheme,
			Agent:   agent(route.Config.Action),
			ReplyTo: route.Replies(),
		}
		entries = append(entries, e)
		rows = append(rows, []string{e.Name, "POST " + e.Path + " (" + e.Scheme + ")", e.Agent, e.ReplyTo})
	}
	for _, s := range schedules {
		e := entry{
			Name:    s.Name,
			Cron:    s.Config.Cron,
			Next:    s.Times.Next(time.Now()),
			Agent:   agent(s.Config.Action),
			ReplyTo: s.Replies(),
		}
		entries = append(entries, e)
		rows = append(rows, []string{e.Name, e.Cron + " (next " + e.Next.Format("2006-01-02 15:04 MST") + ")", e.Agent, e.ReplyTo})
	}
	switch {
	case r.json:
		return r.printJSON(entries)
	case len(entries) == 0:
		_, err := fmt.Fprintln(r.out,
			"There are no routes. Add [routes.NAME] or [schedules.NAME] to the configuration.")
		return err
	}
	return r.print(rows)
}

func (r *routesApp) testCommand() *cobra.Command {
	var event string
	var headers []string
	cmd := &cobra.Command{
		Use:   "test NAME FILE",
		Short: "Show what a payload would do, without running it; - reads standard input",
		Args:  cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			header := http.Header{}
			for _, line := range headers {
				name, value, ok := strings.Cut(line, ":")
				if !ok {
					return usageError("--header is %q; write it like 'Name: value'", line)
				}
				header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
			}
			if header.Get("Content-Type") == "" {
				header.Set("Content-Type", "application/x-www-form-urlencoded") // JSON is recognised under any type
			}
			return r.test(args[0], args[1], event, header)
		},
	}
	cmd.Flags().StringVar(&event, "event", "", "the event's `type`, where the sender gives it in a header")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a request header, as `'Name: value'`")
	return cmd
}

func (r *routesApp) test(name, file, event string, header http.Header) error {
	routes, _, err := r.load()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(routes, func(route *webhook.Route) bool { return route.Name == name })
	if i < 0 {
		return usageError("there is no route %q; `belay routes` lists them", name)
	}
	route := routes[i]
	in := r.in
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return exitError{exitUsage, err}
		}
		defer f.Close()
		in = f
	}
	body, err := io.ReadAll(io.LimitReader(in, int64(route.Config.MaxBody)+1))
	if err != nil {
		return err
	}
	plan, err := route.Try(header, event, body)
	switch {
	case err != nil:
		return fmt.Errorf("it would be refused: %w", err)
	case r.json:
		return r.printJSON(plan)
	case plan.Ignored != "":
		fmt.Fprintln(r.out, plain.Line("It would be ignored, because "+plan.Ignored+"."))
		if plan.Event == "" && len(route.Config.Events) > 0 {
			fmt.Fprintln(r.out, "The payload names no event. If the sender does so in a header, add --event TYPE.")
		}
		return nil
	}
	rows := [][]string{
		{"event", cmp.Or(plan.Event, "(none)")},
		{"delivery id", cmp.Or(plan.ID, "(none in the body or in --header)")},
		{"conversation", cmp.Or(plan.Conversation, "(none)")},
		{"replies", plan.Reply},
	}
	if len(plan.Missing) > 0 {
		rows = append(rows, []string{"missing fields", strings.Join(plan.Missing, ", ")})
	}
	heading := "The agent would get:"
	if route.Config.DeliverOnly {
		heading = "This would be delivered:"
	}
	if err := r.print(rows); err != nil {
		return err
	}
	_, err = fmt.Fprintf(r.out, "\n%s\n\n%s\n", heading, plain.Text(plan.Text))
	return err
}
