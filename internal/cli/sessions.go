package cli

import (
	"context"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

func sessionsCommand(a *app) *cobra.Command {
	var q client.Query
	var all bool
	cmd := &cobra.Command{
		Use: "sessions", Short: "List sessions, most recently active first", GroupID: groupUse, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				page, err := t.listSessions(ctx, q, all)
				switch {
				case err != nil:
					return err
				case t.json:
					return t.out.JSON(page)
				}
				return t.printSessions(page, q)
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&all, "all", "a", false, "list every page, and archived sessions too")
	flags.BoolVar(&q.Archived, "archived", false, "list archived sessions too")
	flags.IntVar(&q.Limit, "limit", 50, "how many sessions a page has, up to 500")
	flags.StringVar(&q.Cursor, "cursor", "", "begin at the `cursor` that the page before ended with")
	flags.StringVar(&q.Search, "search", "", "list only those with this `text` in their name, title or id")
	jsonFlag(cmd, "the page")
	return cmd
}

func (t *target) listSessions(ctx context.Context, q client.Query, all bool) (client.Page, error) {
	q.Archived = q.Archived || all
	page, err := t.List(ctx, q)
	for err == nil && all && page.Next != "" {
		var more client.Page
		q.Cursor = page.Next
		more, err = t.List(ctx, q)
		page.Sessions = append(page.Sessions, more.Sessions...)
		page.Next = more.Next
	}
	slices.SortStableFunc(page.Sessions, func(a, b events.Summary) int { return b.Updated.Compare(a.Updated) })
	return page, err
}

func (t *target) printSessions(page client.Page, q client.Query) error {
	if len(page.Sessions) == 0 && page.Next == "" {
		if q.Search != "" || q.Cursor != "" {
			t.notes.Line(term.Plain, "No session matches.")
		} else {
			t.notes.Line(term.Plain, "There are no sessions. To start one: "+t.program+" run --session NAME TEXT")
		}
		return nil
	}
	table := tabwriter.NewWriter(t.out.W, 0, 0, 2, ' ', 0)
	heading := "SESSION\tSTATUS\tAGENT\tTURNS\tACTIVE\tTITLE"
	anyError := slices.ContainsFunc(page.Sessions, func(s events.Summary) bool { return lastError(s) != "" })
	if anyError {
		heading += "\tERROR"
	}
	fmt.Fprintln(table, heading)
	for _, s := range page.Sessions {
		name := describe.FullName(s, t.Principal())
		if len(name) > 64 {
			name = s.ID
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s ago\t%s", plain.Line(name), statusOf(s), plain.Line(s.Agent),
			s.Turns, describe.Span(time.Since(s.Updated)), plain.Line(describe.Brief(s.Title, 50)))
		if anyError {
			fmt.Fprint(table, "\t", lastError(s))
		}
		fmt.Fprintln(table)
	}
	err := table.Flush()
	if page.Next != "" {
		t.notes.Line(term.Faint, "There are more: add --all, or --cursor "+page.Next+" for the next page.")
	}
	return err
}

func lastError(s events.Summary) string { return plain.Line(describe.LastError(s, 120)) }

func statusOf(s events.Summary) string {
	status := string(s.Activity)
	if s.Queued > 0 && s.Activity != events.ActivityQueued {
		status += fmt.Sprintf(" +%d", s.Queued)
	}
	if s.Offline {
		status += ", runner offline"
	}
	if s.Background > 0 {
		status += fmt.Sprintf(", %d in background", s.Background)
	}
	if last := describe.Last(s); last != "" {
		status += ", " + last
	}
	if s.Unread {
		status += ", unread"
	}
	if s.Archived {
		status += ", archived"
	}
	return status
}
