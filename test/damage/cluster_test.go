package damage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// team is three nodes and an owner, with some work done and a token revoked.
type team struct {
	*testbed.Cluster
	owner    *testbed.Program
	client   *client.Client
	tools    *harness.Belay
	receipts map[string]events.Receipt // by input id, which begins with the session's name
	revoked  string
	t        *testing.T
}

func newTeam(t *testing.T) *team {
	m := &team{Cluster: testbed.Start(t, 512<<20), tools: harness.New(t, ""), receipts: map[string]events.Receipt{}, t: t}
	m.owner = m.Owner("owner", "takeover_grace = \"1s\"\n")
	m.owner.Ready()
	m.client = m.Client()
	return m
}

func (m *team) work(round int) {
	for _, name := range workers {
		text := fmt.Sprint(name, " ", round)
		m.receipts[text] = complete(m.t, open(m.t, m.client, name), text, attachment)
	}
}

func (m *team) createToken() (id string) {
	token, secret, err := m.client.CreateToken(m.t.Context(), client.Token{User: events.Operator})
	harness.Must(m.t, err)
	m.revoked = secret
	return token.ID
}

func (m *team) belay(args ...string) harness.Result {
	return m.tools.Run(append([]string{"--config", m.Direct(localcluster.Owner).Path}, args...)...)
}

func (m *team) folder(node int, stream string) blocks.Folder {
	return blocks.Folder{Stream: stream, Path: filepath.Join(m.StoreDir(node), "jetstream", "BELAY", "streams", stream)}
}

// awaitLedger returns once the owner has recorded the ends of the log and the buckets.
func (m *team) awaitLedger() {
	ctx := harness.Context(m.t)
	harness.Eventually(m.t, "the ledger to catch up", func() bool {
		snapshots, err := m.JetStream.Stream(ctx, "BELAY_SNAPSHOTS")
		harness.Must(m.t, err)
		ledger, err := snapshots.GetLastMsgForSubject(ctx, "belay.snap.ledger")
		harness.Must(m.t, err)
		return !slices.ContainsFunc(authoritative(), func(stream streams.Stream) bool {
			found, err := m.JetStream.Stream(ctx, stream.Name)
			harness.Must(m.t, err)
			info := found.CachedInfo()
			entry := fmt.Sprintf(`%s","last_seq":%d,`, streams.Incarnation(info.Config.Metadata), info.State.LastSeq)
			return !strings.Contains(string(ledger.Data), entry)
		})
	})
}

func (m *team) checkNothingTwice() {
	m.t.Helper()
	prompts := fakeagent.Prompts(m.Journal())
	if len(slices.Compact(slices.Sorted(slices.Values(prompts)))) != len(prompts) {
		m.t.Errorf("a prompt reached an agent twice: %q", prompts)
	}
	if _, _, err := m.client.Authenticate(harness.Context(m.t), m.revoked); !errors.Is(err, events.ErrUnauthenticated) {
		m.t.Errorf("the revoked token: %v", err)
	}
}

// lead makes a node the leader of a stream.
func (m *team) lead(node *testbed.Program, stream string) {
	nc := m.Connect(m.Direct(localcluster.Owner))
	harness.Eventually(m.t, node.Name+" to lead "+stream, func() bool {
		if m.Leader(stream) == node {
			return true
		}
		request := fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, node.Name)
		_, _ = nc.Request("$JS.API.STREAM.LEADER.STEPDOWN."+stream, request, harness.Patience/30)
		return false
	})
}

func TestADamagedNodeIsSurvivedOrReported(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	token := m.createToken()
	for round := range 4 {
		m.work(round)
	}
	harness.Must(t, m.client.RevokeToken(t.Context(), token))
	random := rand.New(rand.NewPCG(*seed, 3))
	for place := range 2 * *places {
		m.awaitLedger()
		i := random.IntN(3)
		node := m.Servers[i]
		crash := place%2 == 0
		if crash {
			node.Kill()
		} else {
			node.Stop()
		}
		for _, stream := range authoritative() {
			edit(t, lastBlock(t, m.folder(i, stream.Name)).Path, func(data []byte) []byte {
				at := random.IntN(len(data))
				if random.IntN(2) == 0 {
					return data[:at]
				}
				data[at] ^= 1 << random.IntN(8)
				return data
			})
		}
		node.Start()
		node.Ready()
		for _, stream := range authoritative() {
			m.lead(node, stream.Name)
		}

		verified := m.belay("verify")
		t.Logf("after a crash %t, verify said: %s", crash, verified.Stdout)
		if verified.Status != 0 {
			verified.Want(1, "the store is damaged")
			m.belay("backup", "damaged.bak").Want(1, "no backup was made")
			m.checkNothingTwice()
			// A repair would write over what the other two still have.
			m.owner.Process().Kill() // unless it has stopped for the damage itself
			if repaired := m.belay("repair"); strings.Contains(repaired.Stdout, "is repaired") {
				t.Fatalf("one damaged node led to a repair:\n%s", repaired.Stdout)
			}
			node.Kill()
			harness.Must(t, os.RemoveAll(m.StoreDir(i)))
			node.Start()
			node.Ready()
			m.belay("verify").Want(0, "0 faults")
		}
		if m.owner.Process().Exited() {
			m.owner.Start()
		}
		m.owner.Ready()
		for id, want := range m.receipts {
			name, _, _ := strings.Cut(id, " ")
			if got, err := open(t, m.client, name).Receipt(harness.Context(t), id); got != want {
				t.Errorf("the receipt %+v became %+v: %v", want, got, err)
			}
		}
		m.work(10 + place)
		m.checkNothingTwice()
	}
}
