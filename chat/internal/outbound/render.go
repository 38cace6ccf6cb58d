package outbound

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

func (d *delivery) text(it *item) send.Text {
	return send.Text{
		Markdown: it.markdown(),
		Buttons:  it.Buttons,
		Draft:    it.growing(),
		Urgent:   d.Binding.Personal || it.Kind == kindCard || it.Kind == kindLost,
	}
}

// markdown is all that an item shows.
func (it *item) markdown() string {
	var lines []string
	more := it.Count - len(it.Rows)
	switch {
	case it.Printed:
		return outputBlock(it.Text)
	case it.Kind == kindTools && more > 0:
		lines = append(lines, "_"+describe.Count(more, "earlier tool call")+"_")
	case it.Kind == kindBatch && it.Count > 1:
		lines = append(lines, fmt.Sprintf("🔓 %d requests were settled without asking:", it.Count))
	case it.Kind == kindBatch:
		return "🔓 " + it.Rows[0].Text
	case it.Text != "":
		lines = append(lines, it.Text)
	}
	for _, r := range it.Rows {
		lines = append(lines, r.Text)
	}
	if it.Kind == kindBatch && more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if it.Footer != "" {
		lines = append(lines, it.Footer)
	}
	return strings.Join(lines, "\n")
}

// outputBlock is Markdown that shows a command's output as it was printed.
func outputBlock(output string) string {
	return strings.Trim(markup.Block("", printed.Text(output)), "\n")
}

// title names the session, where messages from several are mixed.
func (d *delivery) title() string {
	return "🔔 " + words.Literal(describe.Brief(words.Title(d.Session.Summary()), 40))
}

// heading begins a notification. It is short, so that a phone's preview gets as far as what is asked.
func (d *delivery) heading() string {
	if !d.Binding.Personal {
		return ""
	}
	return d.title() + ": "
}

// signature ends one, with the id that commands need.
func (d *delivery) signature() string {
	if !d.Binding.Personal {
		return ""
	}
	return "\nSession " + words.Code(d.Session.ID())
}

// card shows as much of a request as fits one message. It alters no value
// but to make hidden characters visible, and marks any cut.
func (d *delivery) card(g events.Gate, foot offer, heading, signature string) *item {
	it := &item{Kind: kindCard, ID: g.ID, Footer: foot.footer, Buttons: foot.buttons}
	body := plain.Text(describe.GateBody(g))
	if d.postsPlan(g) {
		rest := g
		rest.Tool = new(describe.BesidesPlan(*g.Tool))
		body = plain.Text(describe.GateBody(rest))
	}
	for size := 1200; ; size /= 2 {
		clipped, _ := describe.Clip(body, 30, size)
		it.Text = heading + "**" + words.Literal(describe.GateTitle(g)) + "**"
		if clipped != "" {
			it.Text += strings.TrimSuffix(markup.Block("", clipped), "\n")
		}
		it.Text += signature
		if size < 100 || len(d.sender.Split(it.markdown())) == 1 {
			return it
		}
	}
}

// postsPlan reports whether a gate's plan goes above its card, as Markdown. A card
// must fit one message, and the agent's formatting must not pass for Belay's.
func (d *delivery) postsPlan(g events.Gate) bool {
	return g.Plan() != "" && len(g.Plan()) <= maxReply && !d.Binding.Personal
}

func gateButtons(session string, g events.Gate) (buttons []chat.Button) {
	add := func(label, verb string, style chat.Style) {
		action := words.Action{Verb: verb, Session: session, Subject: words.GateToken(g.ID)}
		buttons = append(buttons, chat.Button{Label: describe.Brief(plain.Text(label), 60), Data: action.Data(), Style: style})
	}
	if g.Kind == events.GateQuestion {
		if q := g.Questions; len(q) == 1 && !q[0].Multiple && len(q[0].Choices) <= 8 {
			for i, c := range q[0].Choices {
				add(fmt.Sprintf("%d. %s", i+1, cmp.Or(c.Label, c.ID)), words.Pick+strconv.Itoa(i), "")
			}
		}
		add("Skip", words.Skip, "")
	} else if g.Plan() != "" {
		add("Approve", words.Allow, chat.Primary)
		add("Send back with comments", words.Reason, "")
		add("Reject", words.Deny, chat.Danger)
	} else {
		add("Allow", words.Allow, chat.Primary)
		add("Deny", words.Deny, chat.Danger)
	}
	if g.Kind == events.GatePermission && g.Plan() == "" {
		add("Deny with a reason", words.Reason, "")
		add("Allow this tool", words.AllowTool, "")
		add("Allow this directory", words.AllowDir, "")
		add("Allow all", words.AllowAll, "")
	}
	if g.Kind != events.GateBudget {
		add("Show all", words.Show, "")
	}
	return buttons
}

func verdict(b events.GateSettled) string {
	icon := map[events.Verdict]string{events.Allow: "✅", events.Deny: "🚫", events.Respond: "✅", events.Skip: "⏭️"}[b.Resolution.Verdict]
	text := describe.Verdict(b.Resolution, b.Grant)
	if given := describe.Responses(b.Resolution); given != "" {
		text += ": " + given
	}
	return icon + " " + words.Literal(events.Cut(text, 400))
}

func automatic(b events.GateDecided) string {
	what := describe.GateTitle(b.Gate)
	if b.Gate.Tool != nil {
		what = describe.Tool(*b.Gate.Tool)
	}
	return words.Code(events.Cut(what, 80)) + " " + words.Literal(describe.Brief(b.Resolution.String(), 160))
}

func (d *delivery) lostCard(generation uint64, left *events.Leftovers) *item {
	data := func(verb string) string {
		return words.Action{Verb: verb, Session: d.Session.ID(), Subject: strconv.FormatUint(generation, 10)}.Data()
	}
	what, remedies, _ := strings.Cut(describe.Lost(generation, nil, "Discard", "Continue"), "\n")
	what = words.Literal(what)
	if left != nil {
		// It is short, so that the card and its buttons stay one message.
		text, _ := describe.Clip(plain.Text(describe.Leftovers(left)), 24, 1000)
		what += strings.TrimSuffix(markup.Block("", text), "\n")
	}
	return &item{
		Kind:   kindLost,
		Text:   d.heading() + "⚠️ " + what + d.signature(),
		Footer: words.Literal(remedies),
		Buttons: []chat.Button{
			{Label: "Continue", Data: data(words.Continue), Style: chat.Primary},
			{Label: "Discard", Data: data(words.Discard)},
		},
	}
}

// carryOnButton names its turn, so it does nothing once the session has gone on.
func (d *delivery) carryOnButton(generation uint64) chat.Button {
	action := words.Action{Verb: words.Continue, Session: d.Session.ID(), Subject: strconv.FormatUint(generation, 10)}
	return chat.Button{Label: "Carry on", Data: action.Data(), Style: chat.Primary}
}

// changed lists a turn's files.
func changed(c events.Changes) string {
	files := plain.Text(strings.Join(describe.Files(c.Stat, describe.FilesListed), "\n"))
	return "📝 " + words.Literal(describe.Changed(c)+":") + strings.TrimSuffix(markup.Block("", files), "\n")
}

// resolved says what became of a lost turn.
func resolved(b events.TurnEnded) string {
	text := describe.Receipt(b.Receipt)
	if b.By != nil && !strings.Contains(text, b.By.String()) {
		text += ", by " + b.By.String()
	}
	return "➡️ " + words.Literal(text)
}

func labelled(a events.Admission) string {
	if a.Kind == events.KindUnprompted {
		return "🔁 " + words.Literal(words.Sentence(describe.Capital(describe.Unprompted(a))))
	}
	text, _ := describe.Clip(a.Prompt.Text, 20, 1200)
	if a.Kind == events.KindContinue || a.Kind == events.KindCompress {
		text = "[" + string(a.Kind) + "]"
	}
	if n := len(a.Prompt.Attachments); n > 0 {
		text += " [" + describe.Count(n, "file") + "]"
	}
	return "💬 **" + words.Literal(a.By.String()) + ":** " + words.Literal(strings.TrimSpace(text))
}

func toolRow(t events.Tool) string {
	icon := map[events.ToolStatus]string{events.ToolCompleted: "✓", events.ToolFailed: "✗"}[t.Status]
	return cmp.Or(icon, "▸") + " " + words.Code(events.Cut(describe.Tool(t), 100))
}

func plan(steps []events.PlanStep) string {
	text := "**Plan**"
	for i, s := range steps {
		if i == 2*maxRows {
			return text + fmt.Sprintf("\nand %d more", len(steps)-i)
		}
		text += "\n" + words.Literal(describe.Step(s, 80))
	}
	return text
}
