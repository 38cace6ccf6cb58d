package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// The proxy goes round two edges, loses every third answer after the edge has
// acted, and cuts each stream in the middle of an event.
func TestRemoteSurvivesLostAnswersAndBrokenStreams(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	w := &world{T: t, ctx: harness.Context(t)}
	edges := []*webtest.Edge{webtest.Start(t, r.Client, web.Start), webtest.Start(t, r.Client, web.Start)}
	var sent, answered, streams atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(p *httputil.ProxyRequest) { p.SetURL(try(url.Parse(edges[sent.Add(1)%2].URL)).value) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(res *http.Response) error {
			if strings.HasSuffix(res.Request.URL.Path, "/events") {
				streams.Add(1)
				res.Body = struct {
					io.Reader
					io.Closer
				}{io.LimitReader(res.Body, 1500), res.Body}
			} else if answered.Add(1)%3 == 0 {
				return io.ErrUnexpectedEOF
			}
			return nil
		},
	})
	defer proxy.Close()
	w.c = try(client.Remote(w.ctx, proxy.URL, edges[0].Token(events.Operator), client.Options{Patience: harness.Patience})).must(w)
	defer w.c.Close()

	s := w.session()
	f := try(s.Follow(w.ctx)).must(w)
	defer f.Close()
	for i := range uint64(3) {
		w.check(w.run(s, "[slow 10 10]").Generation == i+1, "one turn for each prompt")
	}
	var text string
	for seq := uint64(1); text != strings.Repeat(fakeagent.Chunks(10), 3); seq++ {
		e := try(f.Next(w.ctx)).must(w).Event
		w.check(e.Seq == seq, "no gap or repeat", e.Seq, seq)
		if chunk, ok := e.Body.(events.Chunk); ok {
			text += chunk.Text
		}
	}
	w.check(streams.Load() > 2, "the stream to have been cut", streams.Load())
}

func TestRemoteRefusesWhatATokenCannotDo(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	edge := webtest.Start(t, r.Client, web.Start)
	w := &world{T: t, ctx: harness.Context(t), c: edge.Client(events.Operator)}
	try(client.Remote(w.ctx, edge.URL, "belay_no_such", client.Options{})).fails(w, events.ErrUnauthenticated)
	try(client.Remote(w.ctx, "belay.example.com", "t", client.Options{})).fails(w, events.ErrInvalid)
	try(client.Remote(w.ctx, edge.URL+"/elsewhere", "t", client.Options{})).fails(w, events.ErrInvalid)
	try(w.c.As(events.Principal{User: "kim", Role: events.Viewer}).List(w.ctx, client.Query{})).fails(w, events.ErrUnsupported)
	try(w.session().Submit(w.ctx, client.Input{Text: "hi", ReplyTo: &events.ReplyTo{Kind: "webhook"}})).fails(w, events.ErrUnsupported)
}
