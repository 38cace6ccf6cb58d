package commands

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/surface/describe"
)

// searched is how many hits a reply has.
const searched = 8

func (c *call) search(ctx context.Context) (Result, error) {
	result, err := c.Client.Search(ctx, client.SearchQuery{Text: c.args, Limit: searched})
	if err != nil {
		return Result{}, err
	}
	var lines []string
	withheld := false
	for _, hit := range result.Hits {
		// Even a heading would tell the others which session holds the words.
		if c.mayQuote(hit.SessionID) {
			lines = append(lines, HitHeading(hit, time.Now()), "  "+hit.Snippet)
		} else {
			withheld = true
		}
	}
	switch {
	case len(result.Hits) == 0:
		lines = append(lines, "No turn of your sessions holds all of those words.")
	case result.Next != "":
		lines = append(lines, "There are earlier ones; add a word to narrow the search.")
	}
	if withheld {
		lines = append(lines, "Others can read this, so only this thread's session is shown. "+
			"Search in a direct message to see the rest.")
	}
	if result.Indexing != nil {
		lines = append(lines, Incomplete(*result.Indexing))
	}
	return sayLines(lines)
}

// mayQuote reports whether those who can read the reply may read from a session.
func (c *call) mayQuote(session string) bool {
	return !c.Public || c.Session != nil && c.Session.ID() == session
}

// HitHeading says where a hit is: "fix-login, turn 3, 2h ago: Fix the login form".
func HitHeading(hit client.Hit, now time.Time) string {
	heading := fmt.Sprintf("%s, turn %d, %s ago",
		cmp.Or(hit.Name, hit.SessionID), hit.Generation, describe.Span(now.Sub(hit.Started)))
	if hit.Title != "" {
		heading += ": " + describe.Brief(hit.Title, 60)
	}
	return heading
}

// Incomplete warns of an answer from an index that has read only a share of the log.
func Incomplete(share float64) string {
	return fmt.Sprintf("The index is being built (%d%%), so some turns may be missing.", int(100*share))
}
