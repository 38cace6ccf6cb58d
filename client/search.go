package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/transport/wire"
)

const maxSearchBytes = 1024

// SearchQuery picks a page of hits.
type SearchQuery struct {
	// Text is words, all of which a turn must hold, in any case and with any accents.
	// No character in it has a special meaning.
	Text string
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is 20 by default, and at most 100.
	Limit int
}

// SearchResult is some turns, the latest first.
type SearchResult struct {
	Hits []Hit `json:"hits"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
	// Indexing is set while the index is being built, and so hits may be missing. It is
	// the share of that work that is done, from 0 to 1.
	Indexing *float64 `json:"indexing,omitempty"`
}

// Hit is a turn that holds the words.
type Hit struct {
	SessionID string `json:"session_id"`
	// Name and Title are the session's.
	Name       string    `json:"name,omitempty"`
	Title      string    `json:"title,omitempty"`
	Generation uint64    `json:"generation"`
	Started    time.Time `json:"started"`
	// Snippet is a line of plain text from around the words, and Matches the pieces of it that match.
	Snippet string   `json:"snippet"`
	Matches []string `json:"matches,omitempty"`
}

// Search finds turns by their prompts, replies, commands and file names, in the
// sessions that the client may see. It fails with [events.ErrUnavailable] if no
// running process keeps an index.
func (c *Client) Search(ctx context.Context, q SearchQuery) (SearchResult, error) {
	switch {
	case len(q.Text) > maxSearchBytes:
		return SearchResult{}, events.ErrTooLarge.With("the search is %d bytes; the limit is %d",
			len(q.Text), maxSearchBytes)
	case !utf8.ValidString(q.Text):
		return SearchResult{}, events.ErrInvalid.With("the search is not UTF-8 text")
	case strings.TrimSpace(q.Text) == "":
		return SearchResult{}, events.ErrInvalid.With("the search is empty; give the words to find")
	}
	q.Limit = min(cmp.Or(max(q.Limit, 0), 20), 100)
	c, err := c.current(ctx)
	if err != nil {
		return SearchResult{}, err
	}
	return c.transport.search(ctx, c.by, q, c.options.Patience)
}

func (d *direct) search(
	ctx context.Context, by events.Principal, q SearchQuery, patience time.Duration,
) (SearchResult, error) {
	before, err := parseCursor(q.Cursor)
	if err != nil {
		return SearchResult{}, err
	}
	question := protocol.Question{By: by, Search: &protocol.Search{Text: q.Text, Before: before, Limit: q.Limit}}
	answer, err := d.askPatiently(ctx, question, patience)
	if err != nil {
		return SearchResult{}, err
	}

	var sessions []string
	for _, hit := range answer.Hits {
		if !slices.Contains(sessions, hit.SessionID) {
			sessions = append(sessions, hit.SessionID)
		}
	}
	readable := make([]bool, len(sessions))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, id := range sessions {
		group.Go(func() (err error) {
			readable[i], err = d.mayReadSession(groupCtx, by, id)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return SearchResult{}, err
	}
	result := SearchResult{Hits: []Hit{}, Next: answer.Next, Indexing: answer.Progress}
	for _, hit := range answer.Hits {
		if readable[slices.Index(sessions, hit.SessionID)] {
			result.Hits = append(result.Hits, Hit(hit))
		}
	}
	return result, nil
}

func (r *remote) search(
	ctx context.Context, by events.Principal, q SearchQuery, _ time.Duration,
) (result SearchResult, err error) {
	query := url.Values{"q": {q.Text}, "cursor": {q.Cursor}, "limit": {strconv.Itoa(q.Limit)}}
	err = r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/search", Query: query}, &result)
	return result, err
}
