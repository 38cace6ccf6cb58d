package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/commands"
)

func searchCommand(a *app) *cobra.Command {
	var q client.SearchQuery
	cmd := &cobra.Command{
		Use:     "search WORDS",
		Short:   "Find the turns whose prompts, replies, commands or file names hold some words",
		Example: "  belay search retry backoff\n  belay search -- --force-with-lease",
		GroupID: groupUse,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Text = strings.Join(args, " ")
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				var result client.SearchResult
				err := t.awaitIndex(func() (_ *float64, err error) {
					result, err = t.Search(ctx, q)
					return result.Indexing, err
				})
				switch {
				case err != nil:
					return err
				case t.json:
					return t.out.JSON(result)
				}
				t.printHits(result)
				return nil
			})
		},
	}
	cmd.Flags().IntVar(&q.Limit, "limit", 20, "how many turns a page has, up to 100")
	cmd.Flags().StringVar(&q.Cursor, "cursor", "", "begin at the `cursor` that the page before ended with")
	jsonFlag(cmd, "the hits")
	return cmd
}

// awaitIndex repeats a question for as long as the index is being built and gets further.
func (t *target) awaitIndex(ask func() (indexing *float64, err error)) error {
	const patience = 30 * time.Second
	meter := t.app.meter("Building the index")
	defer meter.done()
	furthest := 0.0
	advanced := time.Now()
	for {
		share, err := ask() // the index waits a while before it answers with a share
		switch {
		case errors.Is(err, events.ErrInvalid):
			return exitError{exitUsage, err}
		case err != nil || share == nil:
			return err
		case *share > furthest:
			furthest = *share
			advanced = time.Now()
		case time.Since(advanced) > patience:
			t.notes.Line(term.Alert, commands.Incomplete(*share))
			return nil
		}
		meter.share(*share)
	}
}

func (t *target) printHits(result client.SearchResult) {
	for _, hit := range result.Hits {
		t.out.Line(term.Bold, plain.Line(commands.HitHeading(hit, time.Now())))
		t.out.Line(term.Plain, "  "+plain.Line(hit.Snippet))
	}
	switch {
	case result.Next != "":
		t.notes.Line(term.Faint, "There are more: add --cursor "+result.Next+" for the next page.")
	case len(result.Hits) == 0:
		t.notes.Line(term.Plain, "No turn holds all of those words.")
	}
}
