package cluster

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// TestCluster runs its subtests at once. They mostly wait, for elections and
// grace periods, and t.Parallel would allow only one for each core.
func TestCluster(t *testing.T) {
	testbed.SkipUnlessAsked(t)
	atOnce(t, map[string]func(*testing.T){
		"a rolling restart": func(t *testing.T) { underLoad(t, testRollingRestart) },
		"killed nodes":      func(t *testing.T) { underLoad(t, testKilledNodes) },
		"failing nodes":     testFailingNodes,
		"failing commits":   testFailingCommits,
		"the local cluster": testLocal,
		"sound nodes": func(t *testing.T) {
			c := testbed.Start(t, 1<<30)
			testProvisioning(t, c)
			tests := map[string]func(*testing.T){}
			for name, test := range map[string]func(*pool){
				"woken": testWokenOwner, "ownerless": testNoOwner, "drain": testDrain, "overdue": testOverdueDrain,
				"spread": testSpread, "full": testFullOwner, "moved": testMovedSession,
				"users": testUsers, "health": testHealth, "rejected": testRejectedEdge, "logs": testLogs,
			} {
				tests[name] = func(t *testing.T) { test(newPool(t, c, name)) }
			}
			atOnce(t, tests)
		},
	})
}

func atOnce(t *testing.T, tests map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	for name, test := range tests {
		wg.Go(func() { t.Run(name, test) })
	}
	wg.Wait()
}

// pool keeps one test's owners and sessions apart from others' on the same nodes.
type pool struct {
	*testing.T
	c      *testbed.Cluster
	client *client.Client
	name   string
	owners int
}

func newPool(t *testing.T, c *testbed.Cluster, name string) *pool {
	c = c.For(t)
	return &pool{T: t, c: c, client: c.Client(), name: name}
}

const shortGrace = "takeover_grace = \"2s\"\n"

// owner starts an owner and waits for it. toml goes on from inside [owner].
func (p *pool) owner(toml string) *testbed.Program {
	p.Helper()
	p.owners++
	owner := p.c.Owner(fmt.Sprint(p.name, p.owners), fmt.Sprintf("pool = %q\n%s", p.name, toml))
	owner.Ready()
	return owner
}

func (p *pool) session() *client.Session { return p.sessionOf("fake") }

func (p *pool) sessionOf(agent string) *client.Session {
	p.Helper()
	s, err := p.client.Open(harness.Context(p), events.Spec{Pool: p.name, Agent: agent})
	harness.Must(p, err)
	return s
}

// submit uses the text as the input's id too.
func (p *pool) submit(s *client.Session, text string) events.Receipt {
	p.Helper()
	r, err := s.Submit(harness.Context(p), client.Input{ID: text, Text: text})
	harness.Must(p, err)
	return r
}

func (p *pool) wait(s *client.Session, text string, want events.Outcome) events.Receipt {
	p.Helper()
	r, err := s.Wait(harness.Context(p), text)
	if harness.Must(p, err); r.Outcome != want {
		p.Fatalf("want %q to end as %s; got %+v", text, want, r)
	}
	return r
}

func (p *pool) run(s *client.Session, text string) events.Receipt {
	p.Helper()
	p.submit(s, text)
	return p.wait(s, text, events.Completed)
}

// ask leaves a turn waiting at its gate.
func (p *pool) ask(s *client.Session, text string) {
	p.Helper()
	p.submit(s, text)
	harness.Gates(p, s, 1)
}

func (p *pool) allow(s *client.Session) {
	p.Helper()
	_, err := s.Answer(harness.Context(p), events.Answer{Verdict: events.Allow})
	harness.Must(p, err)
}

// prompts lists each time that an agent was given text.
func (p *pool) prompts(text string) (found []fakeagent.Entry) {
	for _, e := range p.c.Journal() {
		if e.Kind == fakeagent.Prompt && e.Text == text {
			found = append(found, e)
		}
	}
	return found
}

// logged returns a session's events of one type.
func logged[T events.Body](p *pool, s *client.Session) (found []T) {
	p.Helper()
	for e, err := range s.Events(harness.Context(p), 0) {
		harness.Must(p, err)
		if body, ok := e.Body.(T); ok {
			found = append(found, body)
		}
	}
	return found
}

// belay runs a command as the edge user.
func (p *pool) belay(args ...string) harness.Result {
	p.Helper()
	cmd := exec.Command(harness.Program(p, "./cmd/belay"), append(args, "--config", p.c.Direct(localcluster.Edge).Path)...)
	cmd.Env = p.c.Env
	return harness.Start(p, cmd).Result()
}

// metric returns -1 if the program has no such series.
func metric(program *testbed.Program, series string) int {
	_, body := program.Get("/metrics")
	m := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\d+)$`).FindStringSubmatch(body)
	if m == nil {
		return -1
	}
	n, _ := strconv.Atoi(m[1])
	return n
}

// unready waits until a program says that it cannot work, for a reason that matches.
func (p *pool) unready(program *testbed.Program, reason string) {
	p.Helper()
	harness.Eventually(p, program.Name+" to be unready with "+reason, func() bool {
		status, body := program.Get("/readyz")
		return status == 503 && regexp.MustCompile(reason).MatchString(body)
	})
	if status, body := program.Get("/healthz"); status != 200 {
		p.Errorf("%s is alive, and /healthz says %d %s", program.Name, status, body)
	}
}
