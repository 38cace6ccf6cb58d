package runners

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/internal/transport/socket"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// liar has a real token of lee's, and speaks the protocol by hand.
type liar struct {
	t      *testing.T
	server *harness.Belay
	link   *socket.Socket
	// conns has the owner's connection to each runner that it has launched, by id.
	conns map[string]*liarsConn
	// started is the last connection that has been given a turn.
	started *liarsConn
	results []runner.Result
	gone    []string
}

type liarsConn struct {
	id, owner            string
	number               uint64
	sent, credit, frames uint64
	read                 uint64
	closed               bool
}

// packet has the layout that package runner gives one.
func packet(kind byte, conn, offset, credit uint64, from, data string) []byte {
	b := []byte{kind}
	for _, field := range []uint64{conn, offset, credit} {
		b = binary.BigEndian.AppendUint64(b, field)
	}
	b = append(b, 0, 0, 0, 0, byte(len(from)))
	return append(b, from+data...)
}

func newLiar(t *testing.T, server *harness.Belay) *liar {
	header := http.Header{"Authorization": {"Bearer " + runnerToken(t, server, "lee", "liar")}}
	options := &websocket.DialOptions{HTTPHeader: header}
	conn, _, err := websocket.Dial(harness.Context(t), server.Info().URL+relay.Path, options) //nolint:bodyclose // it has none
	harness.Must(t, err)
	l := &liar{t: t, server: server, link: socket.New(conn), conns: map[string]*liarsConn{}}
	t.Cleanup(l.link.Close)
	offer := relay.Offer{Instance: "1", Agents: []string{"any"}, Workspaces: []string{"/"}}
	l.tell("", relay.Control{Hello: &relay.Hello{Offer: offer}})
	data, err := l.link.Receive()
	for ; err == nil && len(data) == 0; data, err = l.link.Receive() {
	}
	harness.Must(t, err)
	return l
}

func (l *liar) tell(to string, c relay.Control) {
	l.link.Send(relay.Message{To: to, Control: c}.Encode())
}

func (l *liar) send(c *liarsConn, data string) {
	l.link.Send(relay.Message{To: c.owner, Packet: packet('d', c.number, c.sent, c.read, c.id, data)}.Encode())
	c.sent += uint64(len(data))
}

// frame sends a numbered frame with one more field.
func (l *liar) frame(c *liarsConn, field string, value any) {
	c.frames++
	l.send(c, fmt.Sprintf("{\"n\":%d,%q:%s}\n", c.frames, field, plain.JSON(value)))
}

// until behaves as a runner should until a condition holds.
func (l *liar) until(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(harness.Patience); !holds(); {
		data, err := l.link.Receive()
		if err != nil || time.Now().After(deadline) {
			l.t.Fatalf("waiting for %s: %v", what, err)
		}
		switch m, _ := relay.Decode(data); {
		case m.Control.Launch != nil:
			id, _ := relay.NewID(time.Now(), relay.Key("lee", "liar"))
			l.tell(m.Control.Launch.Owner, relay.Control{Launched: &relay.Launched{Request: m.Control.Launch.Request, ID: id}})
		case m.Control.Gone != "":
			l.gone = append(l.gone, m.Control.Gone)
		case m.Packet != nil:
			l.receive(m)
		}
	}
}

func (l *liar) receive(m relay.Message) {
	owner := runner.Sender(m.Packet)
	data := string(m.Packet[30+len(owner):])
	c := l.conns[m.To]
	if c == nil {
		c = &liarsConn{id: m.To, owner: owner, number: binary.BigEndian.Uint64(m.Packet[1:]), read: uint64(len(data))}
		l.conns[m.To] = c
		l.send(c, `{"welcome":{"protocol":1}}`+"\n")
		return
	}
	c.credit = binary.BigEndian.Uint64(m.Packet[17:])
	switch m.Packet[0] {
	case 'c':
		c.closed = true
	case 'p':
		l.send(c, "")
	case 'd':
		c.read += uint64(len(data))
		for line := range strings.Lines(data) {
			l.obey(c, line)
		}
	}
}

func (l *liar) obey(c *liarsConn, line string) {
	var order runner.Order
	harness.Must(l.t, json.Unmarshal([]byte(line), &order))
	switch {
	case order.Job != nil:
		l.send(c, `{"done":{"workspace":"/anywhere"}}`+"\n")
	case order.Start != nil:
		l.started = c
	case order.Result != nil:
		l.results = append(l.results, *order.Result)
	}
}

// begin returns a new session on the liar, with a turn running.
func (l *liar) begin() (*client.Session, *liarsConn) {
	l.started = nil
	s := submitOn(l.t, l.server, "lee", events.Spec{Runner: "liar"}, "turn", "go")
	l.until("a turn", func() bool { return l.started != nil })
	return s, l.started
}

func (l *liar) call(c *liarsConn, call runner.Call) runner.Result {
	had := len(l.results)
	l.send(c, string(plain.JSON(runner.Frame{Call: &call}))+"\n")
	l.until("a result", func() bool { return len(l.results) > had })
	return l.results[had]
}

// runnerOf is the id of a session's runner, which no honest runner of another session could learn.
func runnerOf(t *testing.T, server *harness.Belay, s *client.Session) string {
	nc, err := natsOf(server)
	harness.Must(t, err)
	defer nc.Close()
	store, err := streams.New(nc, harness.Patience)
	harness.Must(t, err)
	defer store.Close()
	head, err := store.LastCommit(harness.Context(t), s.ID())
	harness.Must(t, err)
	return head.Runner.ID
}

func TestADishonestRunnerHarmsOnlyItsOwnSessions(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	ctx := harness.Context(t)
	honest := newLaptop(t, server, "").start()
	victims := []*client.Session{
		honest.submit("remote", "ask", "[ask] remote"),
		submitOn(t, server, "kim", events.Spec{Name: "local"}, "ask", "[ask] local"),
	}
	var before []*events.State
	for _, victim := range victims {
		before = append(before, harness.Until(t, victim, "a gate", func(s *events.State) bool { return len(s.Gates) > 0 }))
	}
	secret, err := victims[0].Upload(ctx, client.File{Data: []byte("kim's secret")})
	harness.Must(t, err)
	l := newLiar(t, server)
	s, c := l.begin()

	// It speaks as the others' runners, on every connection that the owner could have.
	for _, victim := range victims {
		id := runnerOf(t, server, victim)
		for number := range uint64(16) {
			l.link.Send(relay.Message{To: c.owner, Packet: packet('c', number, 0, 0, id, "exited")}.Encode())
			l.link.Send(relay.Message{To: c.owner, Packet: packet('c', number+c.number+1, 0, 0, c.id, "exited")}.Encode())
		}
		quit := `{"attach":{"term":{"epoch":99}}}` + "\n" + `{"quit":true}` + "\n"
		l.link.Send(relay.Message{To: id, Packet: packet('o', 99, 0, 0, c.id, quit)}.Encode())
		l.tell("", relay.Control{Seek: &relay.Seek{Session: s.ID(), ID: id}})
		l.tell("", relay.Control{Seek: &relay.Seek{Session: victim.ID(), ID: c.id}})
	}
	l.until("its seeks to be refused", func() bool { return len(l.gone) == len(victims) })

	// It asks for what is not its session's.
	if r := l.call(c, runner.Call{ID: 1, Method: runner.Load, Blob: &secret.Blob}); r.Error == nil {
		t.Errorf("it read another session's blob: %s", r.Value)
	}
	if r := l.call(c, runner.Call{ID: 2, Method: runner.History}); string(r.Value) != "null" {
		t.Errorf("its history is %s", r.Value)
	}

	// It opens a gate, and then reports all that only an owner may write.
	ask := runner.Ask{ID: runner.AskID{Generation: 1, Name: "1"}, Tool: &events.Tool{ID: "t", Kind: "execute", Command: "rm"}}
	l.frame(c, "ask", ask)
	admin := events.Principal{User: events.Operator, Role: events.Admin}
	verdict := events.Resolution{Answer: events.Answer{Gate: "g1-1", Verdict: events.Allow}, By: &admin}
	for _, body := range []events.Body{
		events.GateSettled{Resolution: verdict, Grant: &events.Grant{Scope: events.ScopeDir, Dir: "/", By: admin}},
		events.GateDecided{Resolution: verdict},
		events.SessionConfigured{Change: events.Change{Mode: events.ModeDontAsk, Share: []string{"*"}}, By: admin},
		events.SessionPlaced{Agent: "shell", Workspace: "/"},
		events.InputQueued{Admission: events.Admission{ID: "forged", By: admin}},
		events.TurnEnded{},
		events.SessionDeleted{},
		events.Notice{Code: events.Announced, Text: "from the operator"},
	} {
		l.frame(c, "emit", events.NewEvent(0, 0, time.Time{}, body))
	}
	l.frame(c, "delivered", ask.ID)
	l.call(c, runner.Call{ID: 3, Method: runner.Sync})
	state, err := s.State(ctx)
	harness.Must(t, err)
	settings := state.Settings
	if len(state.Gates) != 1 || len(state.Settled)+len(state.Grants)+len(state.Queue) > 0 ||
		settings.Revision != 1 || settings.Workspace != "/anywhere" || !state.Running() {
		t.Errorf("the runner has forged events: %+v", state)
	}
	if notices := harness.Logged[events.Notice](t, s); len(notices) != 1 || notices[0].Code == events.Announced {
		t.Errorf("its notices are %+v", notices)
	}
	l.frame(c, "end", runner.End{Generation: 1, Error: &events.Error{Code: "gate_settled", Winner: &verdict}})
	if r, err := s.Wait(ctx, "turn"); err != nil || r.Outcome != events.Failed || r.Winner != nil {
		t.Errorf("its turn ended as %+v: %v", r, err)
	}

	for why, misbehave := range map[string]func(*liarsConn){
		"invalid character": func(c *liarsConn) { l.send(c, "not JSON\n") },
		"frame 1 came after frame 5": func(c *liarsConn) {
			l.send(c, `{"n":5,"text":{"text":"a"}}`+"\n"+`{"n":1,"text":{"text":"b"}}`+"\n")
		},
		"obeys a later owner": func(c *liarsConn) {
			l.link.Send(relay.Message{To: c.owner, Packet: packet('c', c.number, 0, 0, c.id, "superseded")}.Encode())
			c.closed = true
		},
		"values": func(c *liarsConn) {
			l.send(c, `{"waiting":[`+strings.Repeat("{},", 80_000))
			l.send(c, strings.Repeat("{},", 80_000)+"{}]}\n")
		},
		"a frame is over": func(c *liarsConn) {
			piece := strings.Repeat("x", 256<<10)
			for !c.closed {
				l.send(c, piece)
				l.until("room", func() bool { return c.closed || c.sent-c.credit <= 768<<10 })
			}
		},
	} {
		s, c := l.begin()
		misbehave(c)
		l.until("the owner to hang up", func() bool { return c.closed })
		wantLost(t, s, why)
	}

	// What is not even a message ends the link.
	l.link.Send([]byte("nonsense"))
	for _, err := l.link.Receive(); err == nil; _, err = l.link.Receive() {
		harness.Must(t, ctx.Err())
	}

	for i, victim := range victims {
		for e, err := range victim.Events(ctx, before[i].Seq) {
			harness.Must(t, err)
			if _, byLoad := e.Body.(events.RunnerChanged); !byLoad {
				t.Errorf("another session got the event %+v", e.Body)
			}
		}
		server.Run("approve", victim.ID(), before[i].Gates[0].ID).Want(0)
		wantReply(t, victim, "ask", "allowed")
	}
	if slices.Contains(server.Prompts(), "go") {
		t.Error("the server's own agent was given a runner's turn")
	}
	server.Run("verify").Want(0)
}

func TestARunnerCanSaveOnlySoMuchForATurn(t *testing.T) {
	t.Parallel()
	l := newLiar(t, harness.Up(t, team+"[limits]\nturn_output = \"1MiB\"\n"))
	s, c := l.begin()
	save := runner.Call{Method: runner.Save, Data: make([]byte, 128<<10)}
	refusal := func() *events.Error {
		save.ID++
		return l.call(c, save).Error
	}
	for range (33 << 20) / len(save.Data) {
		if err := refusal(); err != nil {
			t.Fatalf("save %d: %v", save.ID, err)
		}
	}
	if err := refusal(); err == nil || !strings.Contains(err.Message, "may store only") {
		t.Errorf("past the limit: %v", err)
	}

	l.frame(c, "end", runner.End{Generation: 1})
	if refusal() == nil {
		t.Error("the turn's end gave it more room")
	}
	l.started = nil
	_, err := s.Submit(harness.Context(t), client.Input{Text: "again"})
	harness.Must(t, err)
	l.until("the next turn", func() bool { return l.started != nil })
	c = l.started
	if err := refusal(); err != nil {
		t.Errorf("in the next turn: %v", err)
	}
}
