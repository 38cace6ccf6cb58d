package index_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/test/rig/harness"
)

func (w *world) audit(f audit.Filter) (rows []string) {
	w.t.Helper()
	var all []audit.Row
	for row, err := range audit.Read(w.ctx, w.Client, f, nil) {
		harness.Must(w.t, err)
		all = append(all, row)
	}
	if f.Index == nil {
		// The whole log has two sessions' rows of one millisecond in the order stored.
		slices.SortStableFunc(all, func(a, b audit.Row) int {
			return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Session, b.Session))
		})
	}
	for _, row := range all {
		rows = append(rows, string(plain.JSON(row)))
	}
	return rows
}

func TestAnAuditReadsFewLogsAndGetsTheSameRows(t *testing.T) {
	w := newWorld(t, actors.Config{})
	for i := range 20 {
		w.open(w.lee, fmt.Sprint("other", i), "hello", "hello")
	}
	w.hits(w.Client, "hello")
	since := time.Now()
	w.open(w.kim, "large", strings.Repeat("padding ", 10_000)+"Needle", "edit")
	w.delete(w.open(w.kim, "gone", "hello"))
	gated := w.open(w.kim, "gated", "ask")
	w.hits(w.Client, "deploy") // so that the verdict is read apart from its gate
	w.must(gated.Answer(w.ctx, events.Answer{Verdict: events.Deny, Reason: "Not on a Friday"}))
	harness.Turn(t, gated, 1)

	var named []string
	ask := func(ctx context.Context, question []byte) ([]byte, error) {
		data, err := w.Store.IndexClient().Ask(ctx, question)
		var answer protocol.Answer
		harness.Must(t, cmp.Or(err, json.Unmarshal(data, &answer)))
		named = answer.Logs
		return data, nil
	}
	for _, c := range []struct {
		filter audit.Filter
		// logs counts the system log, and is zero if the filter leaves too much.
		logs int
	}{
		{audit.Filter{User: "KIM"}, 4},
		{audit.Filter{Kinds: []string{"verdict", "admin"}}, 2},
		{audit.Filter{Verdict: "deny", Tool: "Execute", Agent: "script"}, 2},
		{audit.Filter{Search: "ke deploy (reason: not"}, 4},
		{audit.Filter{Search: "needle", Kinds: []string{"prompt"}}, 2},
		{audit.Filter{Search: "tombstone"}, 3},
		{audit.Filter{Since: since, Until: time.Now().Add(time.Hour), Kinds: []string{"change"}}, 4},
		{audit.Filter{User: "lee"}, 0},
	} {
		want := w.audit(c.filter)
		c.filter.Index = ask
		got := w.audit(c.filter)
		if c.logs == 0 {
			slices.Sort(got)
			slices.Sort(want)
		}
		if len(want) == 0 || !slices.Equal(got, want) || len(named) != c.logs {
			t.Errorf("%+v: from %d logs, got\n%.300s\nwant\n%.300s", c.filter, len(named), got, want)
		}
	}

	// A message that the index has not heard of. It would, while the session had a backlog.
	harness.Eventually(t, "every session to rest", func() bool {
		backlog, err := w.Store.Backlog(w.ctx, "")
		return err == nil && len(backlog) == 0
	})
	w.hits(w.Client, "hello")
	stray := w.Session("other3").ID()
	nc := w.Connect()
	_, err := nc.RequestWithContext(w.ctx, "belay.log."+events.Digest([]byte(stray))[:2]+"."+stray, []byte("x"))
	harness.Must(t, err)
	w.audit(audit.Filter{User: "kim", Index: ask})
	if !slices.Contains(named, stray) {
		t.Error("a log with an unread message is ruled out")
	}
}
