package web

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// reader reads server-sent events, and fails its test at a gap or a repeat.
type reader struct {
	t     testing.TB
	lines *bufio.Reader
	last  uint64
}

func (a answer) reader(after uint64) *reader {
	return &reader{a.t, bufio.NewReader(a.want(200).Body), after}
}

// until returns the first event whose data has a value at a path.
func (r *reader) until(path, value string) gjson.Result {
	r.t.Helper()
	for {
		line, err := r.lines.ReadString('\n')
		if err != nil {
			r.t.Fatalf("the stream ended before %s was %s: %v", path, value, err)
		}
		if id, ok := strings.CutPrefix(line, "id: "); ok {
			if r.last++; id != fmt.Sprintln(r.last) {
				r.t.Fatalf("event %s came in place of %d", id, r.last)
			}
		}
		if data, ok := strings.CutPrefix(line, "data: "); ok && gjson.Get(data, path).String() == value {
			return gjson.Parse(data)
		}
	}
}

func (s *site) run(t testing.TB, name, text string) events.Receipt {
	t.Helper()
	r, err := s.Session(name).Run(harness.Context(t), client.Input{Text: text})
	harness.Must(t, err)
	return r
}

func TestAStreamResumesOnAnotherEdge(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	callers := []caller{s.admin, newSite(t, s.Rig).admin}
	_, err := s.Session("s").Submit(harness.Context(t), client.Input{Text: "[slow 12 40]"})
	harness.Must(t, err)
	text := ""
	for i, last := 0, uint64(0); text != fakeagent.Chunks(12); i++ {
		answer := callers[i%2].with("Last-Event-ID", strconv.FormatUint(last, 10)).do("GET /v1/sessions/s/events?after=0", "")
		r := answer.reader(last)
		text += r.until("type", "chunk").Get("data.text").String()
		last = r.last
		answer.Body.Close()
	}
}

// stuck takes nothing until it is freed, whatever the system's buffers would have held.
type stuck struct {
	*httptest.ResponseRecorder
	free chan struct{}
	out  harness.Buffer
}

func (s *stuck) Write(p []byte) (int, error) {
	if strings.HasPrefix(string(p), "id: ") {
		<-s.free
	}
	return s.out.Write(p)
}

func TestReadersShareAFollowerAndASlowOneDelaysNobody(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	s.Session("s")
	slow := &stuck{ResponseRecorder: httptest.NewRecorder(), free: make(chan struct{})}
	req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, s.edge.URL+"/v1/sessions/s/events", nil)
	req.Header = s.admin.header
	go s.edge.Mux.ServeHTTP(slow, req)
	var readers []*reader
	for range 8 {
		readers = append(readers, s.admin.do("GET /v1/sessions/s/events", "").reader(0))
	}
	page := s.admin.do("GET /v1/sessions/s/view", "").reader(0)
	page.until("head.status", "idle")
	harness.Eventually(t, "every stream", func() bool { return s.edge.Metric("belay_web_streams") == 10 })

	s.run(t, "s", "small")
	for _, r := range readers {
		r.until("type", "turn.ended")
	}
	page.until("ended.0.outcome", "completed")
	if followers, own := s.edge.Metric("belay_web_followers"), s.edge.Metric("belay_web_catch_ups_total"); followers != 1 || own != 0 {
		t.Errorf("%v followers, and %v reads by readers that kept up", followers, own)
	}

	end := s.run(t, "s", fmt.Sprintf("[line %d]", 2*ringBytes)).Seq
	readers[0].until("seq", fmt.Sprint(end))
	before := s.edge.Metric("belay_web_catch_ups_total")
	close(slow.free)
	harness.Eventually(t, "the slow reader", func() bool {
		all := slow.out.String()
		return strings.Contains(all, fmt.Sprintf("id: %d\n", end)) && strings.HasSuffix(all, "\n\n")
	})
	(&reader{t: t, lines: bufio.NewReader(strings.NewReader(slow.out.String()))}).until("seq", fmt.Sprint(end))
	if s.edge.Metric("belay_web_catch_ups_total") == before {
		t.Error("the hub kept everything for the slow reader")
	}
}

func TestRevokingEndsOpenStreams(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, rig.Up(t)), harness.Context(t)
	s.User("lee", events.Admin)
	s.Session("s")
	lee := s.caller(t, "lee")
	revoked := []*reader{s.admin.do("GET /v1/sessions/s/events", "").reader(0), s.admin.do("GET /v1/sessions/s/view", "").reader(0)}
	demoted := lee.do("GET /v1/sessions/s/events", "").reader(0)
	harness.Must(t, s.Client.RevokeToken(ctx, s.admin.do("GET /v1/me", "").Get("token_id").String()))
	harness.Must(t, s.Client.SetRole(ctx, "lee", events.Viewer))
	s.admin.do("GET /v1/me", "").want(401)
	for _, r := range revoked {
		r.until("code", "unauthenticated")
	}
	demoted.until("code", "unavailable")
	lee.do("GET /v1/sessions/"+s.Session("s").ID()+"/events", "").want(403)
	harness.Eventually(t, "nothing left open", func() bool { return s.edge.Metric("belay_web_streams")+s.edge.Metric("belay_web_followers") == 0 })
}

func TestAPageIsSentOnlyWhatChanged(t *testing.T) {
	turn := events.Turn{Generation: 1, Parts: []events.Part{{Kind: events.PartThought, Text: "hm"}, {Kind: events.PartMemo, Text: "never shown"}, {Kind: events.PartText, Text: "One.\n\nTw"}}}
	had := drawTurn(turn, nil)
	turn.Parts[2].Text += "o."
	if got := string(plain.JSON(drawTurn(turn, had).delta(had).Parts)); got != `[null,{"key":"text 2","kind":"text","blocks":[null,["p","","Two."]]}]` {
		t.Error(got)
	}
}

// BenchmarkOpen makes a page's two requests. The time should not grow with the turns.
func BenchmarkOpen(b *testing.B) {
	s := newSite(b, rig.Up(b))
	for _, turns := range []int{20, 2000} {
		name := fmt.Sprint("turns=", turns)
		for range turns {
			s.run(b, name, "Some **text**.")
		}
		b.Run(name, func(b *testing.B) {
			c := s.caller(b, events.Operator)
			for b.Loop() {
				view := c.do("GET /v1/sessions/"+name+"/view", "")
				c.do("GET /v1/sessions/"+name+"/turns", "").want(200, "turns.#", "20")
				view.reader(0).until("head.turns", fmt.Sprint(turns))
				view.Body.Close()
			}
		})
	}
}

// BenchmarkViewers counts the messages that an edge takes from NATS for a turn.
func BenchmarkViewers(b *testing.B) {
	for _, viewers := range []int{1, 200} {
		b.Run(fmt.Sprint("viewers=", viewers), func(b *testing.B) {
			r := rig.Up(b)
			nc, own := r.Connect(), *r
			var err error
			own.Client, err = client.New(nc, client.Options{})
			harness.Must(b, err)
			c, session := newSite(b, &own).admin, r.Session("s")
			var readers []*reader
			for range viewers {
				readers = append(readers, c.do("GET /v1/sessions/s/events", "").reader(0))
			}
			before := nc.Stats().InMsgs
			for b.Loop() {
				_, err := session.Submit(b.Context(), client.Input{Text: "[slow 5 20]"})
				harness.Must(b, err)
				for _, r := range readers {
					r.until("type", "turn.ended")
				}
			}
			b.ReportMetric(float64(nc.Stats().InMsgs-before)/float64(b.N), "nats-msgs/turn")
		})
	}
}
