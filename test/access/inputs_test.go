package access

import (
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// nextMessage is the id that a chat's next message will have.
const nextMessage = "telegram:42/101"

// inChat is a user as a chat edge names them.
func (w *world) inChat(name string) *client.Client {
	return w.Client.As(events.Principal{User: name, Role: events.Driver, Via: "telegram", Account: "7", Place: "telegram:42"})
}

func TestAViewerTakesNoInputID(t *testing.T) {
	w := newWorld(t, events.Viewer)
	mine, _ := w.shared()
	viewer := w.open(w.web.Client("kim"), "work")
	for range 2 {
		r, err := viewer.Control(w.ctx, events.Command{Kind: events.KindOpen, InputID: nextMessage})
		if err != nil || r.InputID != nextMessage || r.Outcome != events.Completed {
			t.Fatalf("got %+v, %v", r, err)
		}
	}
	if r, err := viewer.Receipt(w.ctx, nextMessage); err != nil || r.Kind != events.KindOpen {
		t.Errorf("the viewer's receipt is %+v, %v", r, err)
	}
	r, err := mine.Run(w.ctx, client.Input{ID: nextMessage, Text: "hello"})
	if err != nil || r.Reply != "echo: hello" || r.Admission != events.AdmissionID(mine.ID(), nextMessage) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAnotherUsersCommandSpoilsNoPrompt(t *testing.T) {
	t.Parallel()
	hello := &events.Prompt{Text: "hello"}
	for name, c := range map[string]struct {
		first events.Command
		// chosen says that it does not spoil an id that its sender chose, either.
		chosen bool
	}{
		"a control":                {events.Command{Kind: events.KindOpen}, true},
		"the same prompt, refused": {events.Command{Kind: events.KindSubmit, Prompt: hello, Revision: 99}, true},
		"another prompt":           {events.Command{Kind: events.KindSubmit, Prompt: &events.Prompt{Text: "other"}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, events.Driver)
			w.add("lee", events.Driver)
			mine, kims := w.shared()
			w.configure(mine, events.Change{Share: []string{"lee"}})
			w.atRest("none")
			for id, sender := range map[string]*client.Client{nextMessage: w.inChat("lee"), "order-124": w.web.Client("lee")} {
				c.first.InputID = id
				_, err := kims.Relay(w.ctx, c.first, client.Decided)
				w.must(err)
				_, err = kims.Await(w.ctx, id, client.Decided)
				w.must(err)

				s := w.open(sender, "work")
				r, err := s.Run(w.ctx, client.Input{ID: id, Text: "hello"})
				if id != nextMessage && !c.chosen {
					w.want(events.ErrConflict, err)
					continue
				}
				if err != nil || r.Reply != "echo: hello" || r.InputID != id {
					t.Fatalf("%s: got %+v, %v", id, r, err)
				}
				again, err := s.Run(w.ctx, client.Input{ID: id, Text: "hello"})
				w.must(err)
				read, err := s.Wait(w.ctx, id)
				w.must(err)
				if again != r || read != r {
					t.Errorf("%s: first %+v, then %+v, and read %+v", id, r, again, read)
				}
				_, err = s.Submit(w.ctx, client.Input{ID: id, Text: "edited"})
				w.want(events.ErrConflict, err)
			}
		})
	}
}

func TestATakenIDGivesWayWithNoOwnerToo(t *testing.T) {
	t.Parallel()
	w := &world{Rig: rig.New(t), t: t, ctx: harness.Context(t)}
	mine, kims := w.open(w.Client, "work"), w.open(w.add("kim", events.Admin), "work")
	_, err := kims.Post(w.ctx, events.Command{Kind: events.KindOpen, InputID: "x"})
	w.must(err)
	w.submit(mine, "x", "[hang]")
	w.Owner(actors.Config{})
	state := harness.Until(t, mine, "the turn", (*events.State).Running)

	// The id that it is stored under is nobody else's to use.
	_, err = kims.Post(w.ctx, events.Command{Kind: events.KindOpen, InputID: state.Turn.Admission.InputID})
	w.want(events.ErrInvalid, err)
	_, err = mine.Cancel(w.ctx, "x")
	w.must(err)
	if r, err := mine.Wait(w.ctx, "x"); err != nil || r.Outcome != events.Cancelled {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAnIDStillNamesOneInput(t *testing.T) {
	w := newWorld(t, events.Driver)
	mine, kims := w.shared()
	first, err := kims.Run(w.ctx, client.Input{ID: "x", Text: "hello"})
	w.must(err)
	if again, err := mine.Run(w.ctx, client.Input{ID: "x", Text: "hello"}); err != nil || again != first {
		t.Errorf("someone else's retry got %+v, %v", again, err)
	}
	w.control(kims, events.Command{Kind: events.KindOpen, InputID: "y"})
	_, err = kims.Submit(w.ctx, client.Input{ID: "y", Text: "hello"})
	w.want(events.ErrConflict, err)
	_, err = kims.Control(w.ctx, events.Command{Kind: events.KindReset, InputID: "y"})
	w.want(events.ErrConflict, err)
}
