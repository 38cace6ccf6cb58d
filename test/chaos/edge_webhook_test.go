package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/testbed"
)

// Two webhook edges, and a receiver that goes down. Every two lanes share a
// conversation. A sender posts to either edge and polls for the ending, and
// each ending must also come to that input's own callback address, in order.
func init() { Join(Edge{Name: "webhook", Lanes: 4, Start: startWebhook}) }

type webhookEdge struct {
	*Run
	edges    [2]*testbed.Program
	receiver *webhooktest.Receiver

	mu   sync.Mutex
	sent map[string]events.Receipt // the endings, by tag
}

func startWebhook(r *Run) Sender {
	w := &webhookEdge{Run: r, receiver: webhooktest.NewReceiver(r.T), sent: map[string]events.Receipt{}}
	for i := range w.edges {
		w.edges[i] = r.Edge(fmt.Sprint("webhook", i+1), webhooktest.Route("chaos")+"rate_limit = 1000000\n"+w.receiver.TOML(), "webhook")
	}
	r.Offer("the webhook receiver is down", func() {
		w.receiver.Status.Store(http.StatusServiceUnavailable)
		pause(r.T.Context(), time.Second)
		w.receiver.Status.Store(0)
	})
	r.Finally(w.checkCallbacks)
	return w.send
}

func (w *webhookEdge) send(ctx context.Context, in Input) error {
	var last webhooktest.Answer
	turn := in.Lane
	ask := func(path, body string, done func() bool) error {
		return Retry(ctx, func() error {
			turn++
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // the edge may be frozen
			defer cancel()
			a, err := webhooktest.Post(ctx, w.edges[turn%2].URL+path, body, "Idempotency-Key", in.Tag)
			if err == nil && a.HTTP/100 == 4 {
				w.Violation(1, "%s for %s got %s", path, in.Tag, a.Body)
			}
			if err != nil || a.HTTP >= 300 {
				return fmt.Errorf("got %d %s: %w", a.HTTP, a.Body, err)
			}
			if last = a; !done() {
				err = fmt.Errorf("%s is still %s", in.Tag, a.Status)
			}
			w.Told(in, a.Receipt)
			return err
		})
	}
	post := func(conversation any) error {
		body := fmt.Sprintf(`{"conversation_id":"%v","text":%q,"reply":%q}`, conversation, in.Text, w.receiver.URL+"/"+in.Tag)
		return ask("/webhooks/chaos", body, func() bool { return true })
	}
	if err := post(in.Lane / 2); err != nil {
		return err
	}
	poll := last.URL[len(w.edges[turn%2].URL):] + "?wait=2s"
	if err := ask(poll, "", func() bool { return last.Status == events.Terminal }); err != nil {
		return err
	}
	w.mu.Lock()
	w.sent[in.Tag] = last.Receipt
	w.mu.Unlock()
	if in.Repeat {
		return post("another")
	}
	return nil
}

func (w *webhookEdge) checkCallbacks(ctx context.Context) error {
	var got []webhooktest.Callback
	err := Retry(ctx, func() error {
		got = w.receiver.Got()
		for tag := range w.sent {
			if !slices.ContainsFunc(got, func(c webhooktest.Callback) bool { return c.InputID == tag }) {
				return fmt.Errorf("%s has had no callback", tag)
			}
		}
		return nil
	})
	latest := map[string]uint64{} // by session
	for _, c := range got {
		ending := w.sent[c.InputID]
		switch {
		case c.Path != "/"+c.InputID || c.Admission != ending.Admission || c.Outcome != ending.Outcome:
			w.Violation(3, "the callback %+v does not match the receipt %+v", c, ending)
		case ending.Seq <= latest[c.Session]:
			w.Violation(4, "the callback for %s, at seq %d, came after that for seq %d", c.InputID, ending.Seq, latest[c.Session])
		case c.Outcome == events.Completed:
			w.Shown(Input{Tag: c.InputID}, c.Text, true)
		}
		latest[c.Session] = ending.Seq
	}
	return err
}
