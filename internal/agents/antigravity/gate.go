package antigravity

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// maxRounds bounds the deliveries of one verdict, and the cards in a row that
// agy may time out and replace.
const maxRounds = 5

// bridge ties agy's waiting steps to the session's gates.
type bridge struct {
	cards    []*card
	asked    map[asking]bool // every request that has had a card
	keys     map[string]int
	verdicts chan verdict
	replaced int // cards lost to timeouts since the last delivery
}

func newBridge() bridge {
	return bridge{asked: map[asking]bool{}, keys: map[string]int{}, verdicts: make(chan verdict)}
}

// asking is one request. A step that has been answered may ask again.
type asking struct {
	at       address
	answered int
	content  string
}

func (s *step) asking() asking { return asking{s.at, len(s.CompletedInteractions), s.content()} }

// card is a request that people have been shown. Its content never changes; its
// address does, when agy raises the identical request again.
type card struct {
	asking
	gate agents.Gate
	// horizon is the last step that existed while this one still waited. A
	// retry can only come after it.
	horizon int
	expired time.Time

	verdict *events.Resolution
	rounds  int
	doubt   bool // a delivery to this address got no reply
}

type verdict struct {
	card *card
	events.Resolution
	err error
}

func (t *turn) take(v verdict) error {
	if !slices.Contains(t.cards, v.card) {
		return nil // It was withdrawn meanwhile.
	}
	v.card.verdict = &v.Resolution
	return v.err
}

// reconcile acts on a fresh reading: it delivers, moves or withdraws each card,
// and then makes one for each request that has none.
func (t *turn) reconcile(ctx context.Context, steps []step) error {
	for _, c := range slices.Clone(t.cards) {
		if err := t.review(ctx, c, steps); err != nil {
			return err
		}
	}
	if t.replaced >= maxRounds {
		return fmt.Errorf("agy timed out and replaced %d requests in a row, so the turn was ended", maxRounds)
	}
	for _, s := range steps {
		switch {
		case !s.waiting() || t.asked[s.asking()]:
		case !s.RequestedInteraction.known():
			return fmt.Errorf("agy's %s step waits for a kind of input that Belay cannot give", s.Type)
		default:
			t.show(ctx, s, steps)
		}
	}
	return nil
}

func (t *turn) show(ctx context.Context, s step, steps []step) {
	request := s.ask()
	request.Key = s.at.id()
	t.keys[s.at.id()]++
	if t.keys[s.at.id()] > 1 {
		request.Key += fmt.Sprint("_", t.keys[s.at.id()])
	}
	c := &card{asking: s.asking(), gate: t.host.Ask(request), horizon: horizon(s.at, steps)}
	t.cards = append(t.cards, c)
	t.asked[c.asking] = true
	go func() {
		v := verdict{card: c}
		v.Resolution, v.err = c.gate.Wait(ctx)
		select {
		case t.verdicts <- v:
		case <-ctx.Done():
		}
	}()
}

func horizon(at address, steps []step) (last int) {
	for _, s := range steps {
		if s.at.cascade == at.cascade {
			last = max(last, s.at.index)
		}
	}
	return last
}

func (t *turn) drop(c *card) {
	t.cards = slices.DeleteFunc(t.cards, func(other *card) bool { return other == c })
}

func (t *turn) withdraw(c *card, reason string) error {
	t.drop(c)
	c.gate.Withdraw(reason)
	return nil
}

func (t *turn) review(ctx context.Context, c *card, steps []step) error {
	i := slices.IndexFunc(steps, func(s step) bool { return s.at == c.at })
	if i < 0 {
		return t.withdraw(c, "agy no longer has the step")
	}
	switch s := steps[i]; {
	case len(s.CompletedInteractions) > c.answered:
		if c.doubt && s.CompletedInteractions[c.answered].Response.equal(s.respond(c.verdict.Answer)) {
			return t.delivered(ctx, c, s)
		}
		return t.withdraw(c, "it was answered in agy's own terminal")
	case s.failed() && c.doubt:
		// It may have failed by running, and a verdict is for one use.
		t.replaced++
		return t.withdraw(c, "the step failed, and agy did not say whether it had the verdict")
	case s.failed():
		return t.retry(ctx, c, steps)
	case !s.waiting():
		return t.withdraw(c, "agy no longer waits for it")
	case s.asking() != c.asking:
		delete(t.asked, c.asking)
		return t.withdraw(c, "agy changed the request")
	default:
		c.horizon = horizon(c.at, steps)
		return t.deliver(ctx, c, s)
	}
}

// retry handles a card whose step timed out. The card moves only to the next
// thing that agy tries, and only if that is the identical request.
func (t *turn) retry(ctx context.Context, c *card, steps []step) error {
	for _, s := range steps {
		if s.at.cascade != c.at.cascade || s.at.index <= c.horizon || !s.isTool() || t.asked[s.asking()] {
			continue
		}
		if !s.waiting() && !s.over() && len(s.CompletedInteractions) == 0 {
			break // It has yet to say what it wants.
		}
		if s.content() != c.content || len(s.CompletedInteractions) > 0 || !s.waiting() && !s.failed() {
			t.replaced++
			return t.withdraw(c, "agy timed the request out, and went on to something else")
		}
		if s.waiting() {
			c.asking = s.asking()
			c.horizon = horizon(s.at, steps)
			c.expired = time.Time{}
			t.asked[c.asking] = true
			return t.deliver(ctx, c, s)
		}
	}
	if lasted(&c.expired, true) > t.patience {
		return t.withdraw(c, "agy timed the request out")
	}
	return nil
}

// deliver gives the verdict, if there is one, to a step just seen waiting. If
// that fails, the next reading says why.
func (t *turn) deliver(ctx context.Context, c *card, s step) error {
	if c.verdict == nil || ctx.Err() != nil {
		return nil
	}
	c.rounds++
	if c.rounds > maxRounds {
		_ = t.withdraw(c, "agy would not take the verdict")
		return fmt.Errorf("agy did not take the verdict in %d tries, so the turn was ended", maxRounds)
	}
	err := t.rpc.answer(ctx, c.at, s.respond(c.verdict.Answer))
	switch {
	case err == nil:
		return t.delivered(ctx, c, s)
	case notRegistered(err):
	case refused(err):
		_ = t.withdraw(c, "agy refused the verdict")
		return err
	default:
		c.doubt = true
	}
	return nil
}

func (t *turn) delivered(ctx context.Context, c *card, s step) error {
	t.drop(c)
	t.replaced = 0
	c.gate.Delivered()
	if err := t.clearPrompt(ctx, s); err != nil {
		notice := events.Notice{
			Code: "tmux_failed",
			Text: "The verdict was delivered, but agy's terminal may still show its prompt: " + err.Error(),
		}
		if err := t.host.Emit(notice); err != nil {
			return err
		}
	}
	switch v := c.verdict; {
	case v.Expired:
		return events.ErrDenied.With("agy's request was %s", v)
	case v.Verdict == events.Deny && v.Reason != "":
		t.reasons = append(t.reasons, fmt.Sprintf("(The request for %q was denied, because: %s)",
			events.Cut(s.caption(), 256), v.Reason))
	}
	return nil
}
