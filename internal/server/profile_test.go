package server

import (
	"strings"
	"testing"
)

func TestProfilesAreServedOnlyOnLoopback(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "6060"} {
		t.Setenv("BELAY_PPROF", addr)
		if err := serveProfiles(); err == nil || !strings.Contains(err.Error(), "must be a loopback address") {
			t.Errorf("%s: %v", addr, err)
		}
	}
}
