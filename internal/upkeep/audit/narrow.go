package audit

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/plain"
)

// Read yields the rows of a log's next event. whole says that a row's detail is not from a preview.
func (s *Log) Read(e events.Event, emit func(row Row, whole bool)) {
	s.read(e, func(row Row) { emit(row, row.wholeDetail == nil) })
}

// matching yields the rows that pass a filter. They have no titles, and may be previews.
func (r *reader) matching(f Filter, progress func(share float64)) iter.Seq2[Row, error] {
	logs := r.narrow(f)
	if logs == nil {
		return r.matchingIn(f.onlySession(), f, progress)
	}
	return func(yield func(Row, error) bool) {
		var rows []Row
		for i, log := range logs {
			for row, err := range r.matchingIn(log, f, nil) {
				if err != nil {
					yield(Row{}, err)
					return
				}
				rows = append(rows, row)
			}
			if progress != nil {
				progress(float64(i+1) / float64(len(logs)))
			}
		}
		slices.SortStableFunc(rows, func(a, b Row) int { return a.position().compare(b.position()) })
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// narrow has the index name the logs in which a row can pass. It returns nil if all
// must be read: there is no index, or the filter leaves too much for that to be quicker.
func (r *reader) narrow(f Filter) (logs []string) {
	q := protocol.Audit{
		User:    f.User,
		Agent:   f.Agent,
		Tool:    f.Tool,
		Verdict: f.Verdict,
		Kinds:   f.Kinds,
		Search:  f.Search,
		Since:   f.Since,
		Until:   f.Until,
	}
	question, err := plain.JSONLine(protocol.Question{By: r.client.Principal(), Audit: &q})
	if err != nil || f.Index == nil || f.onlySession() != "" || q.PassesAll() {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, protocol.AuditWait+time.Second)
	defer cancel()
	var answer protocol.Answer
	data, err := f.Index(ctx, question)
	if err != nil || json.Unmarshal(data, &answer) != nil {
		return nil
	}
	return answer.Logs
}
