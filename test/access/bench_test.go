package access

import (
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// BenchmarkChecks gives what a user's turn takes, as a multiple of the operator's,
// whose rights are never read. The two take turns, so that they meet the same load.
func BenchmarkChecks(b *testing.B) {
	r := rig.Up(b)
	kims, err := r.User("kim", events.Driver).Open(b.Context(), events.Spec{})
	harness.Must(b, err)
	operators := r.Session("operator's")
	turn := func(s *client.Session) time.Duration {
		began := time.Now()
		_, err := s.Run(b.Context(), client.Input{Text: "hello"})
		harness.Must(b, err)
		return time.Since(began)
	}
	turn(kims)
	turn(operators)
	var user, operator time.Duration
	for b.Loop() {
		user += turn(kims)
		operator += turn(operators)
	}
	b.ReportMetric(float64(user)/float64(operator), "user/operator")
}
