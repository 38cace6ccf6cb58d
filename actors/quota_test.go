package actors

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// contest names each actor after its party: a1 and a2 are both a's.
type contest struct {
	*quota
	t      *testing.T
	actors map[string]*mailbox
}

func newContest(t *testing.T, size, spare int) *contest {
	return &contest{quota: newQuotaWithSpare(size, spare), t: t, actors: map[string]*mailbox{}}
}

func (c *contest) ask(names string) {
	for name := range strings.FieldsSeq(names) {
		if c.actors[name] == nil {
			c.actors[name] = &mailbox{running: true} // so that a poke starts nothing
		}
		c.acquireFor(name[:1], c.actors[name], true)
	}
}

func (c *contest) holding() (names []string) {
	for name, actor := range c.actors {
		if _, holds := c.holders[actor]; holds {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *contest) want(names string) {
	c.t.Helper()
	if got := strings.Join(c.holding(), " "); got != names {
		c.t.Fatalf("the holders are %q, want %q", got, names)
	}
}

// rest ends a holder's turn, and releases its slot if it must.
func (c *contest) rest(name string) {
	if c.mustYield(c.actors[name], false) {
		c.release(c.actors[name])
	}
}

func TestPartiesAreServedInRotation(t *testing.T) {
	c := newContest(t, 1, 0)
	c.ask("a1 a2 a3 a4 b1 b2 c1")
	for name := range strings.FieldsSeq("a1 a2 b1 c1 a3 b2") {
		c.want(name)
		c.rest(name)
	}
	c.want("a4")
}

func TestSpareSlotsAreOnlyForAPartyThatHoldsNone(t *testing.T) {
	c := newContest(t, 2, 2)
	c.ask("a1 a2 a3 b1 b2 c1 d1")
	c.want("a1 a2 b1 c1")
	c.rest("c1")
	c.want("a1 a2 b1 d1")

	c.rest("d1")
	c.want("a1 a2 b1 d1") // its slot would be of no use to a3 or b2
	c.rest("b1")
	c.want("a1 a2 b2 d1")
}

// Whatever has happened, nobody waits once every holder is idle.
func TestIdleHoldersNeverKeepAnyoneWaiting(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newContest(t, 1+random.IntN(3), random.IntN(3))
		for range 40 {
			name := string([]byte{"abcde"[random.IntN(5)], "123"[random.IntN(3)]})
			c.ask(name)
			if holders := c.holding(); random.IntN(2) == 0 {
				c.rest(holders[random.IntN(len(holders))])
			}
			if len(c.holders) > c.size+c.spare {
				t.Fatalf("seed %d: %v hold %d slots and %d spare ones", seed, c.holding(), c.size, c.spare)
			}
		}
		for range 2 * len(c.waiting) {
			for _, name := range c.holding() {
				c.rest(name)
			}
		}
		if len(c.waiting)+len(c.rotation)+len(c.queues) > 0 {
			t.Fatalf("seed %d: %v still wait, and %v hold", seed, c.rotation, c.holding())
		}
	}
}
