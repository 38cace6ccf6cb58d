package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/test/rig/harness"
)

// newReviewWorld has the reviewers kim and lee, and the driver dan at a gate, after a turn that is his secret.
func newReviewWorld(t *testing.T) (w *world, dans *client.Session) {
	w = newWorldWith(t, events.Approver, actors.Config{Reviewers: []string{"kim", "lee"}})
	dans = w.open(w.add("dan", events.Driver), "demo")
	w.run(dans, secret)
	file := client.File{Name: secret, Data: []byte(secret)}
	_, err := dans.Submit(w.ctx, client.Input{ID: "deploy", Text: "[ask] make deploy", Files: []client.File{file}})
	w.must(err)
	harness.Gates(t, dans, 1)
	return w, dans
}

func (w *world) waiting(c *client.Client) []client.Waiting {
	w.t.Helper()
	page, err := c.Waiting(w.ctx, "", 0)
	w.must(err)
	return page.Sessions
}

func (w *world) review(c *client.Client, name string) *client.Session {
	w.t.Helper()
	s, err := c.Review(w.ctx, name)
	w.must(err)
	return s
}

func (w *world) rights(s *client.Session) client.Rights {
	w.t.Helper()
	rights, err := s.Rights(w.ctx)
	w.must(err)
	return rights
}

func (w *world) get(user, path string) (status int, body string) {
	w.t.Helper()
	req, err := http.NewRequestWithContext(w.ctx, http.MethodGet, w.web.URL+path, nil)
	w.must(err)
	req.Header.Set("Authorization", "Bearer "+w.web.Token(user))
	res, err := http.DefaultClient.Do(req)
	w.must(err)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	w.must(err)
	return res.StatusCode, string(data)
}

func errOf[T any](_ T, err error) error { return err }

func TestAReviewerHasTheRequestAndNoMore(t *testing.T) {
	for _, over := range []string{"NATS", "HTTP"} {
		t.Run(over, func(t *testing.T) {
			w, dans := newReviewWorld(t)
			kim := w.kim
			if over == "HTTP" {
				kim = w.web.Client("kim")
			}
			if got := w.rights(dans).Approvals; got.Allow || got.Deny || !slices.Equal(got.Who, []string{"admin", "kim"}) {
				t.Errorf("the driver's right is %+v", got)
			}
			listed := w.waiting(kim)
			if len(listed) != 1 {
				t.Fatalf("kim has %+v", listed)
			}
			got := listed[0]
			context := fmt.Sprint(got.Review, got.Input.By.User, got.Input.Prompt.Text, got.Session.Agent, got.Session.Workspace)
			if context != fmt.Sprint(true, "dan", "[ask] make deploy", "fake", w.Workspace) || got.Gates[0].Tool.Command != "make deploy" {
				t.Errorf("kim has %+v", got)
			}

			s := w.review(kim, "dan/demo")
			state, err := s.State(w.ctx)
			w.must(err)
			page, err := kim.List(w.ctx, client.Query{})
			w.must(err)
			hits, err := kim.Search(w.ctx, client.SearchQuery{Text: secret})
			w.must(err)
			_, drawn := w.get("kim", "/v1/waiting")
			seen, err := json.Marshal([]any{listed, s.Summary(), state, page, hits, drawn})
			w.must(err)
			if strings.Contains(string(seen), secret) || len(page.Sessions) > 0 || !strings.Contains(drawn, "make deploy") {
				t.Errorf("kim sees %s", seen)
			}
			for i, err := range []error{
				errOf(kim.Session(w.ctx, dans.ID())),
				errOf(s.History(w.ctx, "", 10)),
				errOf(s.Follow(w.ctx)),
				errOf(s.Blob(w.ctx, events.BlobOf([]byte(secret)))),
				errOf(s.Diff(w.ctx, 0)),
				errOf(s.Submit(w.ctx, client.Input{Text: "mine"})),
				errOf(s.Control(w.ctx, events.Command{Kind: events.KindCancel, Generation: 2})),
				errOf(s.Configure(w.ctx, events.Change{Share: []string{"kim"}})),
				errOf(s.Fork(w.ctx, "", "")),
				errOf(s.Answer(w.ctx, events.Answer{Verdict: events.Allow, Grant: events.ScopeAll})),
			} {
				if !errors.Is(err, events.ErrForbidden) {
					t.Errorf("try %d gave %v", i, err)
				}
			}
			w.want(events.ErrNotFound, errOf(s.Receipt(w.ctx, "deploy")))

			// The id is one that the driver has used, and sending it again changes nothing.
			answer := events.Command{Kind: events.KindAnswer, InputID: "deploy", Answer: &events.Answer{Verdict: events.Allow}}
			w.control(s, answer)
			w.control(s, answer)
			r, err := dans.Wait(w.ctx, "deploy")
			w.must(err)
			if r.Outcome != events.Completed || r.Denied != 0 || len(w.waiting(kim)) != 0 {
				t.Errorf("the turn ended with %+v", r)
			}
		})
	}
}

func TestTheFirstReviewerWins(t *testing.T) {
	w, dans := newReviewWorld(t)
	reviewers := []*client.Session{w.review(w.kim, "demo"), w.review(w.add("lee", events.Approver), dans.ID())}
	receipts := make([]events.Receipt, 2)
	var answering sync.WaitGroup
	for i, s := range reviewers {
		answering.Go(func() {
			receipts[i], _ = s.Answer(w.ctx, events.Answer{Gate: "g2-1", Verdict: events.Deny, Reason: secret})
		})
	}
	answering.Wait()
	won := slices.IndexFunc(receipts, func(r events.Receipt) bool { return r.Outcome == events.Completed })
	if won < 0 {
		t.Fatalf("nobody won: %+v", receipts)
	}
	winner := receipts[1-won].Winner
	if winner == nil || winner.By.User != []string{"kim", "lee"}[won] || winner.Reason != "" {
		t.Errorf("the other was told %+v", receipts[1-won])
	}

	// A late answer does not reach the next turn's gate.
	w.submit(dans, "next", "[ask] rm -r /")
	harness.Until(t, dans, "the next gate", func(s *events.State) bool { return s.Generation == 3 && len(s.Gates) == 1 })
	w.want(events.ErrGateSettled, errOf(reviewers[0].Answer(w.ctx, events.Answer{Gate: "g2-1", Verdict: events.Allow})))
	harness.Gates(t, dans, 1)
}

func TestWhichGatesAreUnderReview(t *testing.T) {
	w := newWorldWith(t, events.Approver, actors.Config{Reviewers: []string{"kim"}})
	route := w.Client.As(events.Principal{User: "route:ci", Role: events.Driver})
	dan := w.add("dan", events.Driver)
	ann := w.add("ann", events.Approver)
	ask := func(c *client.Client, name, prompt string) *client.Session {
		s := w.open(c, name)
		w.submit(s, "first", prompt)
		harness.Gates(t, s, 1)
		return s
	}
	ask(dan, "a driver's", "[ask] ls")
	ask(route, "a route's", "[ask] ls")
	ask(route, "a route's question", "[question]")
	question := ask(dan, "a driver's question", "[question]")
	approvers := ask(ann, "an approver's", "[ask] ls")
	want := func(c *client.Client, want ...string) {
		t.Helper()
		var got []string
		for _, item := range w.waiting(c) {
			got = append(got, item.Session.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s has %q; want %q", c.Principal().User, got, want)
		}
	}
	want(w.kim, "a driver's", "a route's", "a route's question")
	want(ann, "an approver's")
	allow := events.Answer{Gate: "g1-1", Verdict: events.Allow}
	w.want(events.ErrForbidden, errOf(w.review(w.kim, approvers.ID()).Answer(w.ctx, allow)))
	w.want(events.ErrForbidden, errOf(w.review(w.kim, question.ID()).Answer(w.ctx, events.Answer{Gate: "g1-1", Verdict: events.Skip})))
	w.want(events.ErrNotFound, errOf(w.kim.Review(w.ctx, "an approver's")))
	w.want(events.ErrNotFound, errOf(ann.Review(w.ctx, "a driver's")))

	// Nor is a reviewer told afterwards what became of a gate that was not theirs.
	w.allow(approvers, "")
	w.want(events.ErrGateClosed, errOf(w.review(w.kim, approvers.ID()).Answer(w.ctx, allow)))

	// It is the prompter's role now that counts.
	demoted := ask(ann, "a demoted approver's", "[ask] ls")
	w.must(w.Client.SetRole(w.ctx, "ann", events.Driver))
	w.must(errOf(w.review(w.kim, demoted.ID()).Answer(w.ctx, allow)))
}

func TestAPrompterIsNotOfferedAllow(t *testing.T) {
	harness.Program(t, "./cmd/belay") // building it must not use up the world's time
	w := newWorldWith(t, events.Approver, actors.Config{
		Reviewers: []string{"kim", "lee"}, Policy: policy.Policy{SeparateApprover: true},
	})
	lee := w.add("lee", events.Approver)
	phone := w.slack(chat.Options{})
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", phone.account))
	const who = "who did not prompt this turn: admin or lee."
	phone.say("[ask] make deploy")
	phone.wantButtons(who, "Deny", "Deny with a reason", "Show all")

	id := w.waiting(lee)[0].Session.ID
	kims := w.review(w.web.Client("kim"), id)
	if got := w.rights(kims).Approvals; got.Allow || !got.Deny || !strings.HasSuffix(got.Waiting, who) || len(w.waiting(w.kim)) > 0 {
		t.Errorf("the prompter's right is %+v", got)
	}
	if out, err := w.belay("show", id, "--as", "kim").Output(); err != nil ||
		!strings.Contains(string(out), who) || strings.Contains(string(out), " approve ") {
		t.Errorf("the prompter is shown %s (%v)", out, err)
	}
	w.want(events.ErrForbidden, errOf(kims.Answer(w.ctx, events.Answer{Verdict: events.Allow})))
	w.must(errOf(w.review(lee, id).Answer(w.ctx, events.Answer{Verdict: events.Allow})))
	phone.see("allowed by lee")
}

func TestAReviewerWhoLosesTheRightLosesItAtOnce(t *testing.T) {
	for name, lose := range map[string]func(w *world){
		"demoted": func(w *world) { w.must(w.Client.SetRole(w.ctx, "kim", events.Driver)) },
		"replaced by a namesake": func(w *world) {
			w.must(w.Client.RemoveUser(w.ctx, "kim"))
			w.add("kim", events.Approver)
		},
		// The owner that holds the session still lists her.
		"taken off the list": func(w *world) { w.Owner(actors.Config{TakeoverGrace: harness.Patience, Reviewers: []string{"lee"}}) },
	} {
		t.Run(name, func(t *testing.T) {
			w, dans := newReviewWorld(t)
			held := w.review(w.kim, dans.ID())
			lose(w)
			w.want(events.ErrForbidden, errOf(held.State(w.ctx)))
			w.want(events.ErrForbidden, errOf(held.Answer(w.ctx, events.Answer{Gate: "g2-1", Verdict: events.Allow})))
			now := w.web.Client("kim")
			w.want(events.ErrForbidden, errOf(now.Review(w.ctx, dans.ID())))
			if got := w.waiting(now); len(got) > 0 {
				t.Errorf("kim still has %+v", got)
			}
			harness.Gates(t, dans, 1)
		})
	}
}

// wantButtons waits for a card that has some text.
func (p phone) wantButtons(text string, want ...string) chattest.Shown {
	p.t.Helper()
	p.see(text)
	shown := p.Shown(p.place)
	card := shown[slices.IndexFunc(shown, func(m chattest.Shown) bool { return strings.Contains(m.Text, text) })]
	var got []string
	for _, b := range card.Buttons {
		got = append(got, b.Label)
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("the card %q has the buttons %q; want %q", card.Text, got, want)
	}
	return card
}

func TestAReviewerAnswersInADirectMessage(t *testing.T) {
	w := newWorldWith(t, events.Approver, actors.Config{Reviewers: []string{"kim"}})
	kim := w.slack(chat.Options{})
	dan := kim
	dan.account = kim.NewAccount("dan")
	dan.place = kim.DirectWith(dan.account)
	w.add("dan", events.Driver)
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", kim.account))
	w.must(w.Client.SetAccount(w.ctx, "dan", "slack", dan.account))
	dan.say(secret)
	dan.see("echo: " + secret)

	dan.say("[ask] make deploy")
	dan.wantButtons("approver role: admin or kim.", "Show all")
	card := kim.wantButtons("$ make deploy", "Allow", "Deny", "Deny with a reason", "Show all")
	for _, part := range []string{"dan needs a review", "With fake, in " + w.Workspace, "Prompt: [ask] make deploy"} {
		if !strings.Contains(card.Text, part) {
			t.Errorf("the card lacks %q: %s", part, card.Text)
		}
	}
	kim.Press(kim.account, kim.place, card.ID, card.Buttons[0].Data)
	dan.see("allowed by kim (slack)")
	kim.see("allowed by kim (slack)")

	// A card outlasts its edge, and can be answered in words.
	dan.say("[ask] make clean")
	kim.see("$ make clean")
	kim.restart()
	kim.say("deny: not today")
	dan.see("denied by kim (slack)")
	kim.see("denied by kim (slack)")

	dan.say("[ask] make dist")
	kim.see("$ make dist")
	w.must(w.Client.SetRole(w.ctx, "kim", events.Driver))
	kim.see("kim is no longer a reviewer")
	dan.say("!stop")
	w.atRest("slack-review")
	kim.wantCount(1, "$ make clean")
	kim.wantCount(0, secret)
	if slices.ContainsFunc(kim.Shown(kim.place), func(m chattest.Shown) bool { return len(m.Buttons) > 0 }) {
		t.Errorf("a card is still open: %+v", kim.Shown(kim.place))
	}
}

func TestAReviewerAnswersByASlashCommand(t *testing.T) {
	w, dans := newReviewWorld(t)
	registry, err := commands.New(config.Commands{})
	w.must(err)
	for _, step := range []struct {
		id, text string
		public   bool
		want     string
	}{
		{"a", "/waiting", true, "Ask in a direct message"},
		{"b", "/waiting dan/demo g2-1", true, "ask in a direct message"},
		{"c", "/waiting", false, "dan/demo, g2-1 for dan"},
		{"d", "/waiting dan/demo g2-1", false, "$ make deploy"},
		{"e", "/waiting dan/demo allow", false, "write it as"},
		{"f", "/waiting dan/demo g2-1 sure", false, "not an answer"},
		{"g", "/waiting dan/demo g2-1 deny: use staging", false, "Answered g2-1."},
		{"g", "/waiting dan/demo g2-1 deny: use staging", false, "Answered g2-1."},
		{"h", "/waiting dan/demo g2-1 allow", false, "denied by kim"},
	} {
		res, _, err := registry.Handle(w.ctx, commands.Request{Client: w.kim, InputID: step.id, Text: step.text, Public: step.public})
		if err != nil || !strings.Contains(res.Reply, step.want) {
			t.Errorf("%s gave %+v, %v; want %q", step.text, res, err, step.want)
		}
	}
	if r, err := dans.Wait(w.ctx, "deploy"); err != nil || r.Denied != 1 {
		t.Errorf("the turn ended with %+v, %v", r, err)
	}
}

func TestAReviewerAnswersOnTheCommandLine(t *testing.T) {
	w, dans := newReviewWorld(t)
	for _, step := range []struct {
		args []string
		want []string
	}{
		{[]string{"waiting"}, []string{"Asked by     dan", "[ask] make deploy", w.Workspace, "approve dan/demo g2-1"}},
		{[]string{"show", "dan/demo"}, []string{"$ make deploy", "approve dan/demo g2-1"}},
		{[]string{"replay", dans.ID()}, []string{"not shared with kim"}},
		{[]string{"approve", "dan/demo", "g2-1"}, []string{"g2-1 allowed by kim (cli)"}},
		{[]string{"deny", "dan/demo", "g2-1"}, []string{"already allowed by kim"}},
		{[]string{"waiting"}, []string{"Nothing is waiting for you."}},
	} {
		out, _ := w.belay(append(step.args, "--as", "kim")...).CombinedOutput()
		for _, want := range step.want {
			if !strings.Contains(string(out), want) || strings.Contains(string(out), secret) {
				t.Errorf("%v printed this, and not just %q:\n%s", step.args, want, out)
			}
		}
	}
}
