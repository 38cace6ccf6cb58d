package audit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

// session is what later rows need to know of earlier events.
type session struct {
	id, name, agent string
	senders         map[string]events.Principal // of the admissions in the queue
	prompter        events.Principal
	gates           map[string]events.Gate // open
	tools           map[string]bool        // the calls of this turn that have a row
	denied          map[string]bool        // the calls of this turn whose last request was denied
}

func (s *session) row(e events.Event, kind string, by events.Principal, detail string) Row {
	r := Row{
		Time: e.Time, Kind: kind, User: by.User, Via: by.Via, Account: by.Account,
		Session: s.id, Name: s.name, Seq: e.Seq, Agent: s.agent, Detail: detail,
	}
	if s.id == client.SystemLog {
		r.Session = ""
	}
	return r
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func (s *session) read(e events.Event, emit func(Row)) {
	switch b := e.Body.(type) {
	case events.SessionCreated:
		s.name, s.agent = b.Spec.Name, b.Spec.Agent
		emit(s.row(e, "change", b.Spec.Creator, "created the session in "+b.Settings.Workspace))
	case events.SessionClaimed:
		if b.From != "" {
			emit(s.row(e, "takeover", events.Principal{}, fmt.Sprintf("epoch %d: %s took over from %s", e.Epoch, b.Holder, b.From)))
		}
	case events.NativeOpened:
		emit(s.row(e, "change", b.Native.By, "handed the session to the agent's own program"))
	case events.NativeClosed:
		emit(s.row(e, "change", b.By, "took the session back from the agent's own program"))
	case events.RouteInstructed:
		emit(s.row(e, "change", events.Principal{}, "the route's instructions: "+cmp.Or(b.Text, "none")))
	case events.TurnCopied:
		s.readUngated(e, b.Turn, emit)
	case events.SessionConfigured:
		s.agent = cmp.Or(b.Change.Agent, s.agent)
		emit(s.row(e, "change", b.By, describe.Change(b.Change)))
	case events.SessionRewound:
		text := fmt.Sprint("rewound the agent's context to turn ", b.Tip)
		if b.Redo || b.Files != nil {
			text += ": " + describe.Rewound(b)
		}
		emit(s.row(e, "change", b.By, text))
	case events.GitCommitted:
		emit(s.row(e, "change", b.By, describe.Committed(b)))
	case events.SessionForked:
		emit(s.row(e, "change", b.By, "forked to "+b.Child))
	case events.SessionDeleted:
		emit(s.row(e, "change", b.By, "tombstone: "+b.Cause.Message))
	case events.BindingAdded:
		emit(s.row(e, "change", b.Binding.By, strings.TrimSpace("delivers to "+b.Binding.Kind+" "+b.Binding.Address)))
	case events.InputsReleased:
		emit(s.row(e, "change", b.By, "released the inputs held after a restore"))
	case events.AdminAct:
		emit(s.row(e, "admin", b.By, strings.TrimSpace(b.Act+" "+b.Subject+" "+b.Detail)))
	default:
		s.readTurn(e, emit)
		s.readGate(e, emit)
	}
}

func (s *session) readTurn(e events.Event, emit func(Row)) {
	switch b := e.Body.(type) {
	case events.InputQueued:
		put(&s.senders, b.Admission.ID, b.Admission.By)
		emit(aboutPrompt(s.row(e, "prompt", b.Admission.By, ""), "", b.Admission.Prompt))
	case events.InputSettled:
		delete(s.senders, b.Receipt.Admission)
		switch b.Receipt.Outcome {
		case events.Refused:
			emit(s.row(e, "refusal", b.By, fmt.Sprintf("%s (%s): %s", b.Receipt.Kind, b.Receipt.Code, b.Receipt.Reason)))
		case events.Cancelled, events.Discarded:
			emit(s.row(e, "stop", b.By, fmt.Sprintf("queued input %s: %s", b.Receipt.InputID, b.Receipt.Reason)))
		}
	case events.InputRepeated:
		if b.Conflict {
			emit(s.row(e, "refusal", b.By, events.ErrConflict.Code+": admission "+b.Admission))
		}
	case events.TurnStarted:
		s.prompter = s.senders[b.Admission]
		delete(s.senders, b.Admission)
	case events.ToolUpdated:
		// Every call is closed in the log, by the agent or by Belay.
		if !b.Tool.Open() && !s.tools[b.Tool.ID] {
			put(&s.tools, b.Tool.ID, true)
			if s.denied[b.Tool.ID] && b.Tool.Status == events.ToolFailed {
				b.Tool.Status = "denied" // agents report both alike
			}
			emit(aboutTool(s.row(e, "tool", s.prompter, ""), b.Tool))
		}
	case events.TurnStopping:
		emit(s.row(e, "stop", *cmp.Or(b.By, &events.Principal{}), b.Cause.Message))
	case events.TurnLost:
		emit(s.row(e, "lost", s.prompter, fmt.Sprintf("turn %d was lost", b.Generation)))
	case events.TurnEnded:
		if b.Receipt.Outcome == events.Discarded {
			emit(s.row(e, "lost", *cmp.Or(b.By, &events.Principal{}), fmt.Sprintf("turn %d: %s", b.Turn.Generation, b.Receipt.Reason)))
		}
		s.prompter = events.Principal{}
		s.gates = nil
		s.tools = nil
		s.denied = nil
		if len(s.senders) == 0 {
			s.senders = nil
		}
	}
}

func (s *session) readGate(e events.Event, emit func(Row)) {
	switch b := e.Body.(type) {
	case events.GateOpened:
		put(&s.gates, b.Gate.ID, b.Gate)
	case events.GateDecided:
		emit(s.verdict(e, "automatic", s.prompter, b.Gate, b.Resolution))
	case events.GateSettled:
		r := b.Resolution
		emit(s.verdict(e, "verdict", *cmp.Or(r.By, &events.Principal{}), s.gates[r.Gate], r))
		if g := b.Grant; g != nil {
			row := s.row(e, "grant", g.By, fmt.Sprintf("%s: %s, until %s", g.ID, g.Covers(), g.Expires.Format(time.RFC3339)))
			row.Tool = g.Tool
			emit(row)
		}
		delete(s.gates, r.Gate)
	case events.GrantRevoked:
		emit(s.row(e, "grant", b.By, b.Grant+": revoked"))
	}
}

func (s *session) verdict(
	e events.Event, kind string, by events.Principal, gate events.Gate, r events.Resolution,
) Row {
	row := s.row(e, kind, by, "")
	row.Verdict = string(r.Verdict)
	row.Rule = r.Rule
	if r.Expired {
		row.Rule = "nobody answered in time"
	}
	if gate.Tool != nil {
		row.Tool = gate.Tool.Key()
		put(&s.denied, gate.Tool.ID, r.Verdict == events.Deny)
	}
	var reason string
	if r.By != nil && r.Reason != "" {
		reason = " (reason: " + r.Reason + ")"
	}
	row.Detail = request(gate) + reason
	if gate.Whole != nil {
		row.wholeDetail = fromWhole(gate, "", request, reason)
	}
	return row
}

func aboutPrompt(row Row, prefix string, p events.Prompt) Row {
	row.Detail = prefix + p.Text
	if p.Whole != nil {
		row.wholeDetail = fromWhole(p, prefix, func(p events.Prompt) string { return p.Text }, "")
	}
	return row
}

func aboutTool(row Row, t events.Tool) Row {
	prefix := string(t.Status) + ": "
	row.Tool = t.Key()
	row.Detail = prefix + action(t)
	// Most calls are abridged for their output, and the preview has all of their command.
	if t.Whole != nil && (t.Command == "" || strings.HasSuffix(t.Command, "…")) {
		row.wholeDetail = fromWhole(t, prefix, action, "")
	}
	return row
}

// fromWhole returns a function that words a detail again, from the whole of a preview.
func fromWhole[T events.Large[T]](
	preview T, prefix string, text func(T) string, suffix string,
) func(loader) (string, error) {
	return func(load loader) (string, error) {
		whole, err := events.Expand(preview, load)
		return prefix + text(whole) + suffix, err
	}
}

func request(gate events.Gate) string {
	text := gate.Message
	if gate.Tool != nil {
		text = action(*gate.Tool)
	}
	for _, q := range gate.Questions {
		text = strings.TrimSpace(text + " " + q.Text)
	}
	return text
}

func action(t events.Tool) string {
	return cmp.Or(t.Command, strings.Join(t.Paths, " "), t.Title, t.Input)
}
