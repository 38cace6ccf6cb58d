// Package protocol is what a client and an index say to each other, as JSON. It
// is apart from package index so that a program which uses package client does
// not link SQLite.
//
// An answer only proposes. The client checks it against the sessions themselves.
package protocol

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// How long an index takes, at most, before it answers with what it has.
const (
	ListWait   = 2 * time.Second
	SearchWait = 3 * time.Second
	AuditWait  = 10 * time.Second
	FeedWait   = 5 * time.Second
)

// Asker takes a [Question] to an index, and brings back its [Answer].
type Asker func(ctx context.Context, question []byte) (answer []byte, err error)

// Question has exactly one of its pointers set.
type Question struct {
	// By is who asks, with the role that they have now.
	By     events.Principal `json:"by"`
	List   *List            `json:"list,omitempty"`
	Search *Search          `json:"search,omitempty"`
	Feed   *Feed            `json:"feed,omitempty"`
	Spend  *Spend           `json:"spend,omitempty"`
	Audit  *Audit           `json:"audit,omitempty"`
}

// Answer has the fields that its question names.
type Answer struct {
	Error    *events.Error    `json:"error,omitempty"`
	Sessions []events.Summary `json:"sessions,omitempty"`
	Hits     []Hit            `json:"hits,omitempty"`
	Changes  []Change         `json:"changes,omitempty"`
	Totals   []Total          `json:"totals,omitempty"`
	Logs     []string         `json:"logs,omitempty"`
	// Next is the cursor to go on from.
	Next string `json:"next,omitempty"`
	// Progress is set if logs that bear on the answer are still unread. It is the
	// share of the work that is done.
	Progress *float64 `json:"progress,omitempty"`
}

// List asks for Sessions in the order of their [Position], and for Next if there are more.
type List struct {
	After Position `json:"after,omitzero"`
	Limit int      `json:"limit"`
	// Current and Archived say which of the two kinds to list.
	Current   bool      `json:"current,omitempty"`
	Archived  bool      `json:"archived,omitempty"`
	Workspace string    `json:"workspace,omitempty"`
	Search    string    `json:"search,omitempty"`
	Before    time.Time `json:"before,omitzero"`
	// Waiting asks for the sessions that may be waiting for a person.
	Waiting bool `json:"waiting,omitempty"`
}

// Label is the text, in lower case, that [List.Search] is looked for in.
func Label(s events.Summary) string { return strings.ToLower(s.Name + "\n" + s.Title) }

// IDPart is what a session's id may hold to be found by a search. It is empty for
// text so short that ids would hold it by chance.
func IDPart(search string) string {
	if len(search) < 6 {
		return ""
	}
	return strings.ToUpper(search)
}

// Position is a session's place in a list. The zero value is before the first.
type Position struct {
	// Updated is in microseconds since 1970.
	Updated int64  `json:"updated"`
	ID      string `json:"id"`
}

// PositionOf is where a session is listed.
func PositionOf(s events.Summary) Position { return Position{s.Updated.UnixMicro(), s.ID} }

// Compare puts the most recently active first.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(other.Updated, p.Updated), cmp.Compare(other.ID, p.ID))
}

// String is the position as a cursor.
func (p Position) String() string { return fmt.Sprintf("%d.%s", p.Updated, p.ID) }

// Search asks for Hits, the latest turn first, and for Next if there are more.
type Search struct {
	Text string `json:"text"`
	// Before is the Next of the page before, or zero.
	Before uint64 `json:"before,omitempty"`
	Limit  int    `json:"limit"`
}

// Hit is a turn that holds the words. Package client documents its fields.
type Hit struct {
	SessionID  string    `json:"session_id"`
	Name       string    `json:"name,omitempty"`
	Title      string    `json:"title,omitempty"`
	Generation uint64    `json:"generation"`
	Started    time.Time `json:"started"`
	Snippet    string    `json:"snippet"`
	Matches    []string  `json:"matches,omitempty"`
}

// Feed waits for Changes after a cursor. The answer always has Next.
type Feed struct {
	Cursor string `json:"cursor,omitempty"`
}

// FeedCursor is a place in the feed that any index can go on from.
type FeedCursor struct {
	// Every change up to Stamp in the database with this id has been told.
	Database string
	Stamp    int64
	// So has every change that was made before Complete, which is all that another index can use.
	Complete int64
	// Admin says that the reader was told of every session.
	Admin bool
}

// String is the cursor as a reader has it.
func (c FeedCursor) String() string {
	return fmt.Sprintf("%s.%d.%d.%t", c.Database, c.Stamp, c.Complete, c.Admin)
}

// ParseFeedCursor returns the zero value for an empty cursor.
func ParseFeedCursor(cursor string) (c FeedCursor, err error) {
	if cursor == "" {
		return c, nil
	}
	_, err = fmt.Sscan(strings.ReplaceAll(cursor, ".", " "), &c.Database, &c.Stamp, &c.Complete, &c.Admin)
	if err != nil || c.String() != cursor || c.Complete < 0 || len(cursor) > 128 {
		return c, BadCursor(cursor)
	}
	return c, nil
}

// Change is one item of the feed. Package client documents its fields.
type Change struct {
	Cursor    string          `json:"cursor"`
	Reset     bool            `json:"reset,omitempty"`
	SessionID string          `json:"session_id,omitempty"`
	Session   *events.Summary `json:"session,omitempty"`
}

// Spend asks for Totals: of every turn for an admin, and otherwise of the asker's own.
type Spend struct {
	// By is user, agent, route or day.
	By    string    `json:"by"`
	Since time.Time `json:"since,omitzero"`
	// Zone is the one that days are in, for [ParseZone].
	Zone string `json:"zone,omitempty"`
	// Daily splits each total by day.
	Daily bool `json:"daily,omitempty"`
}

const offsetLayout = "-07:00"

// ZoneName names a zone for another machine. One with no name of its own goes by its present offset.
func ZoneName(zone *time.Location) string {
	if name := zone.String(); name == "UTC" || strings.Contains(name, "/") && !strings.HasPrefix(name, "/") {
		return name
	}
	return time.Now().In(zone).Format(offsetLayout)
}

// ParseZone reads a name such as Europe/Berlin, or an offset such as +02:00. Empty text is UTC.
func ParseZone(name string) (*time.Location, error) {
	if t, err := time.Parse(offsetLayout, name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone("", offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, events.ErrInvalid.With("%q is not a time zone; write one like Europe/Berlin", events.Cut(name, 64))
	}
	return zone, nil
}

// Total is what some turns have consumed. Package client documents its fields.
type Total struct {
	Key          string  `json:"key"`
	Turns        int64   `json:"turns"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	CachedTokens int64   `json:"cached_tokens"`
	Cost         float64 `json:"cost"`
	Currency     string  `json:"currency,omitempty"`
	Day          string  `json:"day,omitempty"`
}

// Audit asks for the Logs in which an audit's row can pass a filter. An answer with
// none says to read them all. Package audit documents the fields.
type Audit struct {
	User    string    `json:"user,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Verdict string    `json:"verdict,omitempty"`
	Kinds   []string  `json:"kinds,omitempty"`
	Search  string    `json:"search,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

// PassesAll reports whether the filter is empty.
func (a Audit) PassesAll() bool {
	return a.User+a.Agent+a.Tool+a.Verdict+a.Search == "" && len(a.Kinds) == 0 && a.Since.IsZero() && a.Until.IsZero()
}

// BadCursor is the error for a cursor that cannot be read.
func BadCursor(cursor string) error {
	return events.ErrInvalid.With("%q is not a cursor that Belay gave out", events.Cut(cursor, 64))
}
