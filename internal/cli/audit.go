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
	var filter audit.Filter
	var since, until string
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use: "audit", Short: "List who did or allowed what, across sessions", GroupID: groupLog, Args: cobra.NoArgs,
		Example: "  belay audit --kind verdict,automatic --verdict allow --since 7d",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if filter.Since, err = parseMoment("--since", since, false); err != nil {
				return err
			}
			if filter.Until, err = parseMoment("--until", until, true); err != nil {
				return err
			}
			if err := filter.Check(); err != nil {
				return exitError{exitUsage, err}
			}
			write := audit.WriteTable
			if asCSV {
				write = audit.WriteCSV
			} else if asJSON {
				write = a.writeRows
			}
			return a.withStore(cmd.Context(), storeUse{open: toRead()}, func(c *storeConnection) error {
				a.warnOfDamage(c)
				if filter.Session != "" {
					s, err := c.Session(cmd.Context(), filter.Session)
					if err != nil {
						return err
					}
					filter.Session = s.ID()
				}
				meter := a.meter("Reading the log")
				defer meter.done()
				return buffered(a.out, func(w io.Writer) error { return write(w, audit.Read(cmd.Context(), c.Client, filter, meter.share)) })
			})
		},
	}
	f := cmd.Flags()
	f.StringVar(&filter.User, "user", "", "only this `user`")
	f.StringVar(&filter.Session, "session", "", "only this `session`")
	f.StringVar(&filter.Agent, "agent", "", "only sessions of this `agent`")
	f.StringVar(&filter.Tool, "tool", "", "only this `tool`")
	f.StringVar(&filter.Verdict, "verdict", "", "only this `verdict`: allow, deny, respond or skip")
	f.StringSliceVar(&filter.Kinds, "kind", nil, "only these `kinds`: "+strings.Join(audit.Kinds, ", "))
	f.StringVar(&since, "since", "", "from this `time`: 7d, 90m, a date, or RFC 3339")
	f.StringVar(&until, "until", "", "up to this `time`; a date is included whole")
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
