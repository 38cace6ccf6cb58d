// Package audit turns logs into rows that say who did or allowed what. It reads
// the log in one pass, and keeps only a few words for each session; or it reads
// just the logs that the index names. It also records rejected sign-ins, which no
// other part of Belay would store.
package audit

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/decoding"
)

// Kinds are the kinds of row.
var Kinds = []string{
	"prompt", "tool", "verdict", "automatic", "grant", "refusal", "stop",
	"takeover", "lost", "change", "admin", "damage", "ungated",
}

// Row is one audited fact.
type Row struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	// User did it. For a tool call or an automatic verdict, they prompted the turn.
	User    string `json:"user,omitempty"`
	Via     string `json:"via,omitempty"`
	Account string `json:"account,omitempty"`
	// Session is empty for a row of the system log.
	Session string `json:"session,omitempty"`
	Name    string `json:"name,omitempty"`
	// Title is the one that the session has now, which is how people know it.
	Title   string `json:"title,omitempty"`
	Seq     uint64 `json:"seq"`
	Agent   string `json:"agent,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Verdict string `json:"verdict,omitempty"`
	// Rule is the grant, mode or rule behind an automatic verdict.
	Rule   string `json:"rule,omitempty"`
	Detail string `json:"detail,omitempty"`

	// nth tells apart the rows of one event.
	nth int
	// wholeDetail is set while Detail comes from a preview.
	wholeDetail func(loader) (string, error)
}

type loader = func(events.Blob) ([]byte, error)

// Read yields the rows that pass a filter, whole and oldest first. An error
// is the last thing yielded; a commit that cannot be read is a row, not an error.
func Read(ctx context.Context, c *client.Client, f Filter, progress func(share float64)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		reader := newReader(ctx, c)
		for row, err := range reader.matching(f, progress) {
			if err == nil {
				err = reader.expand(&row)
			}
			if err == nil {
				err = reader.addTitle(&row)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// reader serves one question to the log.
type reader struct {
	ctx    context.Context
	client *client.Client
	titles map[string]string // by session
}

func newReader(ctx context.Context, c *client.Client) *reader {
	return &reader{ctx: ctx, client: c, titles: map[string]string{}}
}

// matchingIn is [reader.matching] for one log or, if none is named, for all.
func (r *reader) matchingIn(log string, f Filter, progress func(share float64)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for row, err := range r.all(log, progress) {
			// No filter hides damage, since what was lost might have passed it.
			if err == nil && row.Kind != "damage" {
				if !f.passes(row) {
					continue
				}
				if !f.finds(row) {
					err = r.expand(&row)
				}
				if err == nil && !f.finds(row) {
					continue
				}
			}
			if f.Zone != nil {
				row.Time = row.Time.In(f.Zone)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// all yields every row of one log or, if none is named, of all.
func (r *reader) all(log string, progress func(share float64)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		sessions := map[string]*Log{}
		var rows []Row // of one event
		collect := func(row Row) {
			row.nth = len(rows)
			rows = append(rows, row)
		}
		// A commit that cannot be read has no time of its own, so it takes that of the event before.
		damage := Row{Kind: "damage"}
		everyCommit := func(data []byte) ([]byte, bool) { return data, true }
		for item, err := range decoding.Ahead(r.client.Commits(r.ctx, log, progress), everyCommit) {
			err = cmp.Or(err, item.Err)
			if errors.Is(err, events.ErrCorrupt) {
				damage.nth++
				damage.Detail = err.Error() + "; run `belay verify`"
				if !yield(damage, nil) {
					return
				}
			} else if err != nil {
				yield(Row{}, err)
				return
			}
			s := sessions[item.Commit.Session]
			if s == nil {
				s = &Log{ID: item.Commit.Session}
				sessions[s.ID] = s
			}
			for _, e := range item.Commit.Events {
				damage.Time = e.Time
				rows = rows[:0]
				s.read(e, collect)
				for _, row := range rows {
					if !yield(row, nil) {
						return
					}
				}
			}
		}
	}
}

// expand replaces a preview with the whole of the detail.
func (r *reader) expand(row *Row) error {
	if row.wholeDetail == nil {
		return nil
	}
	detail, err := row.wholeDetail(func(b events.Blob) ([]byte, error) {
		s, err := r.client.Session(r.ctx, row.Session)
		if err != nil {
			return nil, err
		}
		return s.Blob(r.ctx, b)
	})
	if gone(err) {
		detail = row.Detail + " [the rest cannot be read: " + err.Error() + "]"
	} else if err != nil {
		return err
	}
	row.Detail = detail
	row.wholeDetail = nil
	return nil
}

func (r *reader) addTitle(row *Row) error {
	title, known := r.titles[row.Session]
	if !known && row.Session != "" {
		state, err := r.state(row.Session)
		if err == nil {
			title = state.Settings.Title
		} else if !gone(err) {
			return err
		}
		r.titles[row.Session] = title
	}
	row.Title = title
	return nil
}

// state does not rely on the catalogue, which lags while a turn runs.
func (r *reader) state(session string) (*events.State, error) {
	s, err := r.client.Session(r.ctx, session)
	if err != nil {
		return nil, err
	}
	return s.State(r.ctx)
}

// gone reports whether something was deleted or damaged, which must not end an audit.
func gone(err error) bool {
	return errors.Is(err, events.ErrNotFound) || errors.Is(err, events.ErrDeleted) || errors.Is(err, events.ErrCorrupt)
}
