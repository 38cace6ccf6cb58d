package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// erased waits until a session has nothing stored but its tombstone.
func (w *world) erased(s *client.Session) {
	w.t.Helper()
	js, err := jetstream.New(w.Connect())
	w.must(err)
	harness.Eventually(w.t, "the session to be erased", func() bool {
		for name := range js.StreamNames(w.ctx).Name() {
			stream, err := js.Stream(w.ctx, name)
			w.must(err)
			info, err := stream.Info(w.ctx, jetstream.WithSubjectFilter(">"))
			w.must(err)
			for subject, count := range info.State.Subjects {
				tombstone := strings.HasPrefix(subject, "belay.log.") && count == 1
				if strings.Contains(subject, s.ID()) && !tombstone {
					return false
				}
			}
		}
		for cursor, err := range w.Store.Cursors().All(w.ctx) {
			w.must(err)
			if cursor.Value.Session == s.ID() {
				return false
			}
		}
		return true
	})
}

func TestADeletedSessionTakesNothing(t *testing.T) {
	w := newWorld(t, events.Driver)
	s := w.open(w.kim, "work")
	w.run(s, "hello")
	handles := []*client.Session{s, w.open(w.Client, "work"), w.open(w.web.Client("kim"), "work")}
	w.control(handles[1], events.Command{Kind: events.KindDelete})
	w.erased(s)

	file := client.File{Name: "a", Data: []byte(secret)}
	for _, s := range handles {
		_, err := s.Upload(w.ctx, file)
		w.want(events.ErrDeleted, err)
		r, err := s.Run(w.ctx, client.Input{Text: strings.Repeat(secret, 10_000), Files: []client.File{file}})
		w.must(err)
		w.want(events.ErrDeleted, r.Err())
		_, err = s.Fork(w.ctx, "", "copy")
		w.want(events.ErrDeleted, err)
	}
	w.erased(s)
	_, err := w.Client.Session(w.ctx, "copy")
	w.want(events.ErrNotFound, err)
}

func TestUploadsThatRaceADeletionAreErased(t *testing.T) {
	w := newWorld(t, events.Driver)
	s := w.open(w.Client, "work")
	w.run(s, "hello")
	var uploaders sync.WaitGroup
	for n := range 4 {
		uploaders.Go(func() {
			for i := range 50 {
				data := fmt.Appendf(make([]byte, 2<<20), "%d %d", n, i)
				if _, err := s.Upload(w.ctx, client.File{Data: data}); err != nil {
					w.want(events.ErrDeleted, err)
					return
				}
			}
		})
	}
	w.control(s, events.Command{Kind: events.KindDelete})
	uploaders.Wait()
	w.erased(s)
}

func TestAskingForADeletedForkAgainDoesNotBringItBack(t *testing.T) {
	w := newWorld(t, events.Driver)
	parent := w.open(w.Client, "work")
	w.run(parent, "hello")
	child, err := parent.Fork(w.ctx, "copy", "")
	w.must(err)
	w.control(child, events.Command{Kind: events.KindDelete})
	w.erased(child)
	_, err = parent.Fork(w.ctx, "copy", "")
	w.want(events.ErrDeleted, err)
	if _, listed, err := w.Store.Entry(w.ctx, child.ID()); listed || err != nil {
		t.Errorf("the fork is in the catalogue: %v", err)
	}
}

func TestADeletedSessionLeavesNoCursor(t *testing.T) {
	w := newWorld(t, events.Driver)
	w.must(w.Client.SetAccount(w.ctx, events.Operator, sinkKind, "A1"))
	edge := func() (stop func()) {
		return w.background(func(ctx context.Context) error {
			return w.Client.Deliver(ctx, sinkKind, func(ctx context.Context, d *client.Delivery) error { return drain(ctx, d, io.Discard) })
		})
	}
	stop := edge()
	heard, missed := w.open(w.Client, "heard"), w.open(w.Client, "missed")
	w.run(heard, secret)
	w.run(missed, secret)
	w.atRest(sinkKind)
	var cursors int
	var errs error
	for _, err := range w.Store.Cursors().All(w.ctx) {
		cursors++
		errs = errors.Join(errs, err)
	}
	if cursors != 2 || errs != nil {
		t.Fatalf("there are %d cursors: %v", cursors, errs)
	}

	w.control(heard, events.Command{Kind: events.KindDelete})
	w.erased(heard)
	stop()
	w.control(missed, events.Command{Kind: events.KindDelete})
	w.atRest(sinkKind)
	edge()
	w.erased(missed)
}
