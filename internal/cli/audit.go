package cli

import (
	"io"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/upkeep/audit"
)

func auditCommand(a *app) *cobra.Command {
	var query audit.Query
	var session string
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use: "audit", Short: "List who did or allowed what, across sessions", GroupID: groupLog, Args: cobra.NoArgs,
		Example: "  belay audit --kind verdict,automatic --verdict allow --since 7d\n" +
			"  belay audit --search dropdb --since 2030-01-31 --tz Europe/Berlin",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			filter, err := query.Filter(time.Now())
			if err != nil {
				return exitError{exitUsage, err}
			}
			write := audit.WriteTable
			switch {
			case asCSV:
				write = audit.WriteCSV
			case asJSON:
				write = a.writeRows
			case filter.Zone == nil:
				filter.Zone = time.Local
			}
			return a.withStore(ctx, storeUse{open: toRead()}, func(c *storeConnection) error {
				a.warnOfDamage(c)
				filter.Index = c.store.IndexClient().Ask
				filter.Sessions, err = audit.FindSessions(ctx, c.Client, session)
				if err != nil {
					return err
				}
				meter := a.meter("Reading the log")
				defer meter.done()
				rows := audit.Read(ctx, c.Client, filter, meter.share)
				return buffered(a.out, func(w io.Writer) error { return write(w, rows) })
			})
		},
	}
	f := cmd.Flags()
	f.StringVar(&query.Search, "search", "", "only rows whose command, prompt or rule holds this `text`")
	f.StringVar(&query.User, "user", "", "only this `user`")
	f.StringVar(&session, "session", "", "only this `session`: an id, a name, a title or a part of one")
	f.StringVar(&query.Agent, "agent", "", "only sessions of this `agent`")
	f.StringVar(&query.Tool, "tool", "", "only this `tool`")
	f.StringVar(&query.Verdict, "verdict", "", "only this `verdict`: allow, deny, respond or skip")
	f.StringSliceVar(&query.Kinds, "kind", nil, "only these `kinds`: "+strings.Join(audit.Kinds, ", "))
	f.StringVar(&query.Since, "since", "", "from this `time`: 7d, 90m, 09:30, a date, or RFC 3339")
	f.StringVar(&query.Until, "until", "", "up to this `time`; a date is included whole")
	f.StringVar(&query.Zone, "tz", "", "read and print times in this `zone`, like Europe/Berlin (default yours)")
	f.BoolVar(&asJSON, "json", false, "print JSON Lines")
	f.BoolVar(&asCSV, "csv", false, "print CSV that is safe to open in a spreadsheet")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func (a *app) writeRows(w io.Writer, rows iter.Seq2[audit.Row, error]) error {
	out := term.NewOutput(a.out)
	out.W = w
	for row, err := range rows {
		if err == nil {
			err = out.JSON(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseMoment reads a flag's time. An empty one is zero.
func parseMoment(flag, text string, end bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := audit.ParseTime(text, time.Now(), end)
	if err != nil {
		return t, usageError("%s: %w", flag, err)
	}
	return t, nil
}
