package chatio_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// The suites mostly wait, so they all run at once, whatever -parallel is.
func TestConformance(t *testing.T) {
	t.Parallel()
	var suites sync.WaitGroup
	for name, start := range services {
		suites.Go(func() {
			t.Run(name, func(t *testing.T) { chattest.Run(t, func(t *testing.T) chattest.Service { return start(t) }) })
		})
	}
	suites.Wait()
}

func TestStartPairsOnlyWithACode(t *testing.T) {
	t.Parallel()
	r, s := rig.Up(t), faketelegram.Start(t)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- chat.Run(ctx, r.Client, s.Platform(), chat.Options{Log: slog.New(slog.DiscardHandler)})
	}()
	defer func() { stop(); must(t, <-done) }()

	code, err := pairing.Issue(ctx, r.Client, r.Client.Principal(), events.Operator, time.Hour)
	must(t, err)
	ada := s.NewAccount("ada")
	for _, step := range [][2]string{{"/start " + code, "now admin"}, {"/start the server", "echo: /start the server"}, {"!start", "!detach"}} {
		s.Say(ada, s.DirectWith(ada), chattest.Said{Text: step[0]})
		harness.Eventually(t, step[1], func() bool {
			return slices.ContainsFunc(s.Shown(s.DirectWith(ada)), func(m chattest.Shown) bool { return strings.Contains(m.Text, step[1]) })
		})
	}
}
