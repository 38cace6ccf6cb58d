package audit

import (
	"log/slog"
	"testing"

	"golang.org/x/time/rate"

	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestAFloodOfRejectionsIsCountedAndNotStored(t *testing.T) {
	c, ctx := rig.New(t).Client, harness.Context(t)
	r := NewRejections(c, slog.Default())
	r.limit.SetLimit(1e-9) // however slow the machine, no minute passes
	for range 500 {
		r.Record(ctx, "web", "192.0.2.1", "a token")
	}
	r.limit.SetLimit(rate.Inf)
	r.Record(ctx, "slack", "U1", "a pairing code")

	var rows []Row
	for row, err := range Read(ctx, c, Filter{}, nil) {
		harness.Must(t, err)
		rows = append(rows, row)
	}
	const last = "sign_in.rejected U1 a pairing code; 490 more were left out since the last entry"
	if len(rows) != 11 || rows[0].User != "web:stranger" || rows[10].Detail != last {
		t.Errorf("the audit has %+v", rows)
	}
}
