package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
	"github.com/belay/belay/test/rig/harness"
)

// The HTTP API, as two edges behind a proxy that sends each request to the other
// one, so every retry and every resumed stream changes edge. Prompts and answers
// use the plain routes. Each session has two viewers, who race to answer its gates.
func init() {
	Join(Edge{
		Name: "http", Gates: true, Lanes: 4, Start: startHTTP,
		OwnerTOML: "[users.httpkim]\nrole = \"approver\"\n[users.httplee]\nrole = \"approver\"\n",
	})
}

type httpEdge struct {
	*Run
	url      string
	tokens   map[string]string
	sessions []string
}

func startHTTP(r *Run) Sender {
	ctx := harness.Context(r.T)
	var edges [2]*url.URL
	for i := range edges {
		var err error
		edges[i], err = url.Parse(r.Edge(fmt.Sprint("web", i+1), "", "web").URL)
		harness.Must(r.T, err)
	}
	var turn atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(p *httputil.ProxyRequest) { p.SetURL(edges[turn.Add(1)%2]) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ErrorLog:     log.New(io.Discard, "", 0),
	})
	r.T.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })

	h := &httpEdge{Run: r, url: proxy.URL, tokens: map[string]string{}}
	verdicts := map[string]events.Verdict{"httpkim": events.Allow, "httplee": events.Deny}
	for user := range verdicts {
		harness.Must(r.T, Retry(ctx, func() (err error) {
			_, h.tokens[user], err = r.Operator.CreateToken(ctx, client.Token{User: user})
			return err
		}))
	}
	for n := range 2 * r.plan.lanes {
		var session events.Summary
		harness.Must(r.T, Retry(ctx, func() error {
			return h.call(ctx, "httpkim", "POST", "/v1/sessions", wire.Open{Name: fmt.Sprint("http-", n)}, &session)
		}))
		harness.Must(r.T, Retry(ctx, func() error {
			return h.call(ctx, "httpkim", "PATCH", "/v1/sessions/"+session.ID, map[string]any{"input_id": "share", "share": []string{"httplee"}}, new(events.Receipt))
		}))
		h.sessions = append(h.sessions, session.ID)
	}
	for user, verdict := range verdicts {
		c, err := client.Remote(ctx, proxy.URL, h.tokens[user], client.Options{Patience: 4 * time.Second})
		harness.Must(r.T, err)
		r.T.Cleanup(c.Close)
		for _, id := range h.sessions {
			var s *client.Session
			harness.Must(r.T, Retry(ctx, func() (err error) { s, err = c.Session(ctx, id); return err }))
			h.view(s, user, verdict)
		}
	}
	return h.send
}

// call makes one attempt. A refusal is a [*wire.Problem].
func (h *httpEdge) call(ctx context.Context, user, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	body, _ := json.Marshal(in)
	req, err := http.NewRequestWithContext(ctx, method, h.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+h.tokens[user])
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode/100 == 2 {
		return json.NewDecoder(res.Body).Decode(out)
	}
	problem := &wire.Problem{Detail: res.Status}
	_ = json.NewDecoder(res.Body).Decode(problem) // the proxy's own errors have no body
	return problem
}

func (h *httpEdge) send(ctx context.Context, in Input) error {
	session := "/v1/sessions/" + h.sessions[in.Lane/2]
	ask := func(method, path string, body any, toTheEnd bool) error {
		return Retry(ctx, func() error {
			var receipt events.Receipt
			if err := h.call(ctx, "httpkim", method, session+path, body, &receipt); err != nil {
				return err
			}
			if h.Told(in, receipt); toTheEnd && receipt.Status != events.Terminal && receipt.Status != events.Unknown {
				return fmt.Errorf("the input is %s", receipt.Status)
			}
			return nil
		})
	}
	prompt := map[string]string{"input_id": in.Tag, "text": in.Text}
	err := ask("POST", "/prompts", prompt, false)
	if err == nil { // only reading follows, so that no second sending can hide a lost first one
		err = ask("GET", "/receipts/"+in.Tag+"?wait=4s", nil, true)
	}
	if err == nil && in.Repeat {
		err = ask("POST", "/prompts?wait=1s", prompt, false)
	}
	return err
}

func (h *httpEdge) view(s *client.Session, user string, verdict events.Verdict) {
	var seen atomic.Uint64
	h.Go(func(ctx context.Context) {
		v := h.Viewer("http stream of "+user, s.ID())
		_ = Retry(ctx, func() error {
			for e, err := range s.Stream(ctx, seen.Load()) {
				if err != nil {
					return err
				}
				v.Saw(e)
				seen.Store(e.Seq)
				if opened, ok := e.Body.(events.GateOpened); ok {
					h.answer(ctx, s.ID(), opened.Gate, user, verdict)
				}
			}
			return nil
		})
	})
	h.Finally(func(ctx context.Context) error {
		return Retry(ctx, func() error {
			state, err := s.State(ctx)
			if err == nil && seen.Load() < state.Seq {
				err = fmt.Errorf("%s's stream of %s is at seq %d of %d", user, state.ID, seen.Load(), state.Seq)
			}
			return err
		})
	})
}

func (h *httpEdge) answer(ctx context.Context, session string, gate events.Gate, user string, verdict events.Verdict) {
	in, body := Input{Tag: gate.Tool.Command}, map[string]any{"input_id": user + gate.ID, "verdict": verdict}
	h.Answering(in, user, verdict)
	h.Go(func(context.Context) {
		_ = Retry(ctx, func() error {
			var receipt events.Receipt
			err := h.call(ctx, user, "POST", "/v1/sessions/"+session+"/gates/"+gate.ID+"?wait=4s", body, &receipt)
			switch refusal, _ := errors.AsType[*wire.Problem](err); {
			case receipt.Outcome == events.Completed:
				h.Verdict(in, user, verdict)
			case refusal == nil || refusal.Receipt == nil:
				return errors.Join(errors.New("the answer is not decided"), err)
			case refusal.Winner != nil && refusal.Winner.By != nil:
				h.Verdict(in, refusal.Winner.By.User, refusal.Winner.Verdict)
			}
			return nil
		})
	})
}
