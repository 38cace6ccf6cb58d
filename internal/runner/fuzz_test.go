package runner

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/belay/belay/internal/agents"
)

// void is a network that loses everything.
type void struct{}

func (void) Listen(string, func([]byte)) (func(), error) { return func() {}, nil }
func (void) Send(string, []byte)                         {}

func FuzzPacket(f *testing.F) {
	f.Add(packet{kind: kindData, conn: 1, offset: 2, credit: 3, from: "owner", data: []byte("{}\n")}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, ok := decodePacket(data); ok && !bytes.Equal(p.encode(), data) {
			t.Errorf("%q was read as %+v", data, p)
		}
	})
}

// However a runner's bytes are cut into packets, its owner gets a welcome and
// then frames in rising order, or an error.
func FuzzFrames(f *testing.F) {
	const welcome = `{"welcome":{"protocol":1}}` + "\n"
	f.Add([]byte(welcome+`{"n":4,"text":{"kind":"text","text":"a"}}`+"\n"+`{"n":5,"end":{"generation":1}}`+"\n"), uint8(7))
	f.Add([]byte(welcome+`{"n":3,"ask":{"id":{"generation":1,"name":"1"}}}`+"\n"), uint8(200))
	f.Add([]byte(welcome+`{"n":9,"emit":{"type":"usage.added","data":{}}}`+"\n"+welcome), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		dialer, _ := NewDialer(void{}, "owner")
		last := uint64(3)
		client := dialer.Attach("runner", Attach{After: last}, func() {})
		defer client.Close()
		sender := conn{self: "runner", id: 1}
		welcomed := false
		for len(stream) > 0 {
			n := min(len(stream), int(size)+1)
			dialer.receive(sender.packet(kindData, stream[:n]))
			stream = stream[n:]
			for {
				frame, err := client.Next()
				if err != nil && !errors.Is(err, ErrProtocol) {
					t.Fatal(err)
				}
				if err != nil {
					return
				}
				if frame == nil {
					break
				}
				if welcomed == (frame.Welcome != nil) || frame.Number != 0 && frame.Number <= last {
					t.Fatalf("after frame %d came %+v", last, frame)
				}
				welcomed = true
				last = max(last, frame.Number)
			}
		}
	})
}

// counter is a driver that counts how often each turn is run.
type counter map[uint64]int

func (counter) Resident() bool                                               { return true }
func (c counter) Start(context.Context, agents.Launch) (agents.Agent, error) { return c, nil }
func (counter) Close() error                                                 { return nil }

func (c counter) Run(_ context.Context, turn agents.Turn) error {
	c[turn.Generation]++
	return nil
}

// Whatever orders a runner gets, it runs no turn twice, and it can be closed.
func FuzzOrders(f *testing.F) {
	const start = `{"start":{"generation":1,"kind":"prompt"}}` + "\n"
	f.Add([]byte(start + start + `{"ack":9}` + "\n" + `{"stop":1}` + "\n"))
	f.Add([]byte(`{"verdict":{"ask":{"generation":1,"name":"1"}}}` + "\n" + `{"result":{"call":1}}` + "\n" + `{"detach":0}` + "\n"))
	f.Fuzz(func(t *testing.T, orders []byte) {
		runs := counter{}
		r, _ := New(Config{ID: "runner", Driver: runs, Network: void{}})
		sender := conn{self: "owner", id: 1}
		r.receive(sender.packet(kindOpen, encodeMessage(Order{Attach: &Attach{Term: Term{Epoch: 1}}})))
		for line := range bytes.Lines(orders) {
			r.receive(sender.packet(kindData, line))
		}
		r.Close()
		for generation, n := range runs {
			if n > 1 {
				t.Errorf("turn %d ran %d times", generation, n)
			}
		}
	})
}
