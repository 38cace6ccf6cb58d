package index

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

const (
	maxPhrases = 64
	maxHits    = 100
	// maxScope is how many shared sessions a search names one by one.
	maxScope = 200
)

func (ix *Index) search(ctx context.Context, by events.Principal, q protocol.Search) (a protocol.Answer, err error) {
	phrases := parseQuery(q.Text)
	if len(phrases) > maxPhrases {
		return a, events.ErrTooLarge.With("the search has %d words; the limit is %d", len(phrases), maxPhrases)
	}
	if len(phrases) == 0 {
		return a, nil
	}
	a.Progress, err = ix.catchUp(ctx, by)
	if err != nil {
		return a, err
	}
	s := &search{d: ix.db, by: by, phrases: phrases, before: math.MaxInt64 >> passageBits}
	if q.Before != 0 {
		s.before = int64(min(q.Before, uint64(s.before)))
	}
	err = ix.db.read(func() { a.Hits, a.Next = s.run(clamp(q.Limit, maxHits)) })
	if errors.Is(err, errClosed) && a.Progress != nil {
		return a, nil
	}
	return a, err
}

// search is one question, for the turns whose ids are below before.
type search struct {
	d       *database
	by      events.Principal
	phrases []phrase
	before  int64
	// scope is a term for FTS5 to add to each query.
	scope string
}

// places has, for each turn, the id of a passage that matches, or inDraft.
type places map[int64]int64

const inDraft = -1

func (s *search) run(limit int) (hits []protocol.Hit, next string) {
	s.scope = s.findScope()
	var all []string
	for _, p := range s.phrases {
		all = append(all, p.quoted())
	}
	found := s.inPieces()
	maps.Copy(found, s.matching(strings.Join(all, " AND "), limit+1))

	turns := slices.Sorted(maps.Keys(found))
	slices.Reverse(turns)
	if len(turns) > limit {
		turns = turns[:limit]
		next = strconv.FormatInt(turns[limit-1], 10)
	}
	for _, id := range turns {
		hits = append(hits, s.hit(id, found[id]))
	}
	return hits, next
}

// findScope lets FTS5 skip other people's passages, so that a common word costs what
// the asker's own sessions do. It only saves time: [visible] is applied to every row.
func (s *search) findScope() string {
	if s.by.Role == events.Admin {
		return ""
	}
	shared := column[int64](s.d, `SELECT session FROM audience WHERE who IN (SELECT value FROM json_each(?)) LIMIT ?`,
		toJSON(memberKeys(s.by)), maxScope+1)
	if len(shared) > maxScope {
		return ""
	}
	terms := []string{phrase{creatorTerm(s.by)}.quoted()}
	for _, n := range shared {
		terms = append(terms, phrase{sessionTerm(n)}.quoted())
	}
	return " AND (" + strings.Join(terms, " OR ") + ")"
}

// matching returns the latest turns that have a passage that matches, with the first such passage of each.
func (s *search) matching(expression string, limit int) places {
	query := `SELECT terms.rowid FROM terms
		CROSS JOIN turns t ON t.id = terms.rowid >> :bits
		CROSS JOIN sessions s ON s.n = t.session
		WHERE terms MATCH :match AND terms.rowid < :before AND ` + visible + `
		ORDER BY terms.rowid DESC`
	values := args{
		sql.Named("match", expression+s.scope), sql.Named("before", s.before<<passageBits),
		sql.Named("bits", passageBits), keysOf(s.by),
	}
	found := places{}
	var id int64
	for range s.d.each(query, values, &id) {
		if _, known := found[id>>passageBits]; !known && len(found) == limit {
			break
		}
		found[id>>passageBits] = id
	}
	return found
}

// inPieces finds the turns that are running or have several passages, where each
// phrase may be in another piece.
func (s *search) inPieces() places {
	drafts := s.inDrafts()
	var found places
	for i, p := range s.phrases {
		has := drafts[i]
		if len(s.phrases) > 1 {
			maps.Copy(has, s.matching(p.quoted()+" AND "+phrase{splitTerm}.quoted(), math.MaxInt))
		}
		if i == 0 {
			found = has
		}
		maps.DeleteFunc(found, func(turn, _ int64) bool {
			_, ok := has[turn]
			return !ok
		})
		if len(found) == 0 {
			break
		}
	}
	return found
}

// inDrafts returns, for each phrase, the running turns whose drafts have it.
func (s *search) inDrafts() []places {
	found := make([]places, len(s.phrases))
	for i := range found {
		found[i] = places{}
	}
	query := `SELECT turn, text FROM drafts CROSS JOIN sessions s ON s.n = session WHERE turn < :before AND ` + visible
	var turn int64
	var draft string
	for range s.d.each(query, args{sql.Named("before", s.before), keysOf(s.by)}, &turn, &draft) {
		for _, m := range parseText(draft).find(s.phrases...) {
			found[m.phrase][turn] = inDraft
		}
	}
	return found
}

func (s *search) hit(turn, place int64) (hit protocol.Hit) {
	var summary events.Summary
	var session, started int64
	s.d.get(`SELECT s.n, s.summary, t.generation, t.started FROM turns t CROSS JOIN sessions s ON s.n = t.session
		WHERE t.id = ?`, args{turn}, &session, asJSON{&summary}, &hit.Generation, &started)
	var source string
	if place == inDraft {
		s.d.get(`SELECT text FROM drafts WHERE session = ?`, args{session}, &source)
	} else {
		s.d.get(`SELECT text FROM passages WHERE id = ?`, args{place}, &source)
	}
	hit.SessionID = summary.ID
	hit.Name = summary.Name
	hit.Title = summary.Title
	hit.Started = time.UnixMicro(started).UTC()
	hit.Snippet, hit.Matches = parseText(source).snippet(s.phrases)
	return hit
}
