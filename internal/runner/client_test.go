package runner

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// pingCounter is a network that counts the pings on it.
type pingCounter struct {
	Channel
	pings atomic.Int32
}

func (n *pingCounter) Send(address string, data []byte) {
	if p, _ := decodePacket(data); p.kind == kindPing {
		n.pings.Add(1)
	}
	n.Channel.Send(address, data)
}

func TestAnOwnerPingsOnlyInAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &pingCounter{}
		r, err := New(Config{ID: "runner", Network: network})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		dialer, _ := NewDialer(network, "owner")
		c := dialer.Attach("runner", Attach{}, func() {})
		defer c.Close()
		synctest.Wait()
		if frame, _ := c.Next(); frame == nil || frame.Welcome == nil {
			t.Fatalf("the first frame is %+v", frame)
		}

		order := func() { c.Send(Order{Ack: 1}) }
		frame := func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			_ = r.push(Frame{Delivered: &AskID{}})
		}
		for _, step := range []struct {
			name    string
			traffic []func()
			pinged  bool
		}{
			{"both", []func(){order, frame}, false},
			{"orders", []func(){order}, true},
			{"frames", []func(){frame}, true},
			{"neither", nil, true},
		} {
			network.pings.Store(0)
			for range 20 {
				for _, send := range step.traffic {
					send()
				}
				time.Sleep(BusyHeartbeat / 4)
				synctest.Wait()
				if silence := time.Since(c.Heard()); silence > BusyHeartbeat || r.Orphaned() {
					t.Fatalf("%s: the runner was last heard %s ago; orphaned: %v", step.name, silence, r.Orphaned())
				}
			}
			if pings := network.pings.Load(); (pings > 0) != step.pinged {
				t.Errorf("%s: %d pings", step.name, pings)
			}
		}
	})
}
