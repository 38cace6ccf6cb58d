package actors_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestForkOutlivesItsParent(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	parent, large := r.Session("parent"), strings.Repeat("long ", 40<<10)
	_, err := parent.Run(ctx, client.Input{Text: large, Files: []client.File{{Name: "f", Data: []byte("attached")}}})
	harness.Must(t, err)
	run(t, parent, "", "undone")
	control(t, parent, events.Command{Kind: events.KindUndo, Count: 1})
	run(t, parent, "", "kept")
	child, err := parent.Fork(ctx, "f", "child")
	harness.Must(t, err)
	if again, err := parent.Fork(ctx, "f", "child"); err != nil || again.ID() != child.ID() {
		t.Fatalf("the same fork again: %v", err)
	}
	control(t, parent, events.Command{Kind: events.KindDelete})
	if got := run(t, parent, "late", "hello"); !errors.Is(got.Err(), events.ErrDeleted) || r.Session("parent").ID() == parent.ID() {
		t.Errorf("after the deletion: %+v", got)
	}
	harness.Eventually(t, "the erasure", func() bool { _, found, err := r.Store.Entry(ctx, parent.ID()); return !found && err == nil })

	history, err := child.History(ctx, "", 10)
	harness.Must(t, err)
	prompt, err := client.Whole(ctx, child, history.Turns[0].Admission.Prompt)
	harness.Must(t, err)
	if data, err := child.Blob(ctx, prompt.Attachments[0].Blob); len(history.Turns) != 2 || prompt.Text != large || string(data) != "attached" {
		t.Errorf("the fork has %d turns and the attachment %q: %v", len(history.Turns), data, err)
	}
	if reply := run(t, child, "", "[recall]").Reply; !strings.Contains(reply, "kept") || strings.Contains(reply, "undone") {
		t.Errorf("the fork's agent recalls %q", reply)
	}
}

func TestForkCopesWithAnAttachmentThatWasNeverUploaded(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	parent := r.Session("parent")
	_, err := parent.Run(ctx, client.Input{Text: "look", Attachments: []events.Attachment{{Blob: events.Blob{Size: 1}}, {Blob: events.BlobOf([]byte("x"))}}})
	harness.Must(t, err)
	child, err := parent.Fork(ctx, "", "")
	harness.Must(t, err)
	run(t, child, "a", "hello")
	wantEnding(t, child, "a", events.Completed, "echo: hello")
}

func TestTombstoneOpensNothingBeforeTheErasure(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), harness.Context(t)
	owner, s := r.Owner(actors.Config{}), r.Session("s")
	file, err := s.Upload(ctx, client.File{Data: []byte("private")})
	harness.Must(t, err)
	run(t, s, "", "private")
	owner.Kill()
	v, err := recovery.Load(ctx, r.Store, s.ID())
	harness.Must(t, err)
	_, err = r.Store.Append(ctx, v.At, v.At.Inbox, events.Commit{
		Session: s.ID(), Prev: v.State.Head, Events: []events.Event{events.NewEvent(v.State.Seq+1, 1, time.Now(), events.SessionDeleted{Pool: "default"})},
	})
	harness.Must(t, err)

	peek, err := r.User("eve", events.Approver).Session(ctx, s.ID())
	harness.Must(t, err)
	for e, err := range peek.Events(ctx, 0) {
		if _, tombstone := e.Body.(events.SessionDeleted); !tombstone {
			t.Errorf("a stranger reads %+v, %v", e.Body, err)
		}
	}
	history, _ := peek.History(ctx, "", 10)
	if data, err := peek.Blob(ctx, file.Blob); err == nil || len(history.Turns) > 0 {
		t.Errorf("a stranger reads %q and %d turns", data, len(history.Turns))
	}
}
