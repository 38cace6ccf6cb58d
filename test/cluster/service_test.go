package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// testUsers holds nats.conf's users to their rights.
func testUsers(p *pool) {
	p.owner("")
	s, ctx := p.session(), harness.Context(p)
	_, err := s.Run(ctx, client.Input{Text: "with a file", Files: []client.File{{Name: "a.txt", Data: []byte("a")}}})
	harness.Must(p, err)
	harness.Must(p, p.client.AddUser(ctx, events.User{Name: "added-by-an-edge", Role: events.Viewer}))

	refused := func(user, what string, try func(*nats.Conn) error) {
		nc := p.c.Connect(p.c.Direct(user))
		defer nc.Close()
		harness.Must(p, errors.Join(try(nc), nc.FlushWithContext(ctx)))
		if err := nc.LastError(); !errors.Is(err, nats.ErrPermissionViolation) {
			p.Errorf("%s may use %s: %v", user, what, err)
		}
	}
	for user, subjects := range map[string][]string{
		localcluster.Owner: {"$JS.API.STREAM.DELETE.BELAY_LOG"},
		localcluster.Edge: {
			"belay.log." + streams.Shard(s.ID()) + "." + s.ID(), "belay.snap." + s.ID() + ".v1", "belay.rcpt." + s.ID() + ".x",
			"belay.out.slack." + s.ID() + ".x", "belay.beat.users", "belay.claim.x",
			"$JS.API.STREAM.PURGE.BELAY_LOG", "$JS.API.STREAM.PURGE.BELAY_INBOX", "$JS.API.STREAM.MSG.DELETE.BELAY_LOG",
			"$JS.API.STREAM.UPDATE.BELAY_LOG", "$JS.API.STREAM.DELETE.BELAY_LOG", "$JS.API.STREAM.CREATE.OTHER",
		},
	} {
		for _, subject := range subjects {
			refused(user, subject, func(nc *nats.Conn) error { return nc.Publish(subject, []byte("not JSON")) })
		}
	}
	refused(localcluster.Edge, "a pool's rings", func(nc *nats.Conn) error { _, err := nc.SubscribeSync("belay.pool.users"); return err })

	// Waiting would not cure these, so an owner says why and exits.
	sound := p.c.TOML(localcluster.Owner)
	for cause, toml := range map[string]string{
		"Authorization Violation": strings.Replace(sound, p.c.Passwords[localcluster.Owner], "wrong", 1),
		"certificate":             sound[:strings.Index(sound, "tls_ca")],
	} {
		cfg, err := p.c.WriteConfig("misconfigured", toml)
		harness.Must(p, err)
		if _, err := connect.Configured(cfg.NATS.Servers(), "test"); connect.Away(err) {
			p.Fatalf("%v is taken for an outage", err)
		}
		cmd := exec.Command(harness.Program(p, "./cmd/owner"), "--config", cfg.Path)
		cmd.Env = p.c.Env
		harness.Start(p, cmd).Result().Want(1, cause)
	}
}

func testHealth(p *pool) {
	owner, edge := p.owner(""), p.c.Edge("health-edge", "")
	edge.Ready()
	p.run(p.session(), "counted")
	for _, series := range []string{`belay_turns_total{outcome="completed"}`, `belay_events_total{type="turn.started"}`, "belay_sessions_held", "belay_agents_live"} {
		harness.Eventually(p, series+" to be 1", func() bool { return metric(owner, series) == 1 })
	}
	if metric(owner, "belay_commit_seconds_count") < 2 || metric(edge, "go_goroutines") < 1 {
		p.Error("the owner has not timed its commits, or the edge has no metrics")
	}

	both := []*testbed.Program{owner, edge}
	for _, program := range both {
		program.Links[0].Cut()
	}
	p.unready(owner, "JetStream is not answering")
	p.unready(edge, ".")
	owner.Kill()
	owner.Start()
	p.unready(owner, "waiting for NATS")
	for _, program := range both {
		program.Links[0].Heal()
		program.Ready()
	}
}

// testRejectedEdge gives a chat edge a token that its platform does not know.
func testRejectedEdge(p *pool) {
	toml := strings.Replace(faketelegram.Start(p.T).Config(), faketelegram.Token, "7000000002:revoked", 1)
	alone, withWeb := p.c.Edge("rejected-alone", toml, "telegram"), p.c.Edge("rejected-with-web", toml, "telegram", "web")
	p.unready(alone, `stopped \(telegram\)`)
	harness.Eventually(p, "the edge to be counted as down", func() bool { return metric(withWeb, `belay_edge_up{kind="telegram"}`) == 0 })
	if withWeb.Ready(); metric(withWeb, `belay_edge_up{kind="web"}`) != 1 {
		p.Error("the web edge beside it is not counted as up")
	}
	if !strings.Contains(alone.Log(), "Telegram does not know the token") {
		p.Error("the log does not say why")
	}
}

func testLogs(p *pool) {
	const key, said = "sk-agent-key-in-config", "words-of-a-private-prompt"
	const log = "[log]\nlevel = \"debug\"\nformat = \"json\"\n"
	owner := p.owner(fmt.Sprintf("[agents.shell]\nenv = { KEY = %q }\n%s", key, log))
	edge := p.c.Edge("logs-edge", log)
	edge.Ready()
	s, text := p.sessionOf("shell"), "echo $KEY "+said
	p.ask(s, text)
	p.allow(s)
	r := p.wait(s, text, events.Completed)
	if !strings.Contains(r.Reply, key) {
		p.Fatalf("the agent did not have its key: %+v", r)
	}

	named := false
	for _, program := range []*testbed.Program{owner, edge} {
		program.Links[0].Cut()
		harness.Eventually(p, "the loss of NATS to be logged", func() bool { return strings.Contains(program.Log(), "lost the connection") })
		_, metrics := program.Get("/metrics")
		_, ready := program.Get("/readyz")
		program.Kill()
		for _, secret := range []string{key, said, p.c.Passwords[localcluster.Owner], p.c.Passwords[localcluster.Edge]} {
			if strings.Contains(program.Log()+metrics+ready, secret) {
				p.Errorf("%s gave away %q", program.Name, secret)
			}
		}
		for line := range strings.Lines(program.Log()) {
			var entry struct{ Session, Admission string }
			harness.Must(p, json.Unmarshal([]byte(line), &entry))
			named = named || entry.Session == s.ID() && entry.Admission == r.Admission
		}
	}
	if !named {
		p.Error("no line names the session and the admission")
	}
}
