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

// Log turns one log's events into rows. It holds what later rows need to know of
// earlier events, and can be stored as JSON between two of them.
type Log struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Senders are those of the admissions in the queue.
	Senders  map[string]events.Principal `json:"senders,omitempty"`
	Prompter events.Principal            `json:"prompter,omitzero"`
	// Gates are open, and Tools are the calls of this turn that have a row.
	Gates map[string]events.Gate `json:"gates,omitempty"`
	Tools map[string]bool        `json:"tools,omitempty"`
	// Denied are the calls of this turn whose last request was denied.
	Denied map[string]bool `json:"denied,omitempty"`
}

func (s *Log) row(e events.Event, kind string, by events.Principal, detail string) Row {
	r := Row{
		Time: e.Time, Kind: kind, User: by.User, Via: by.Via, Account: by.Account,
		Session: s.ID, Name: s.Name, Seq: e.Seq, Agent: s.Agent, Detail: detail,
	}
	if s.ID == client.SystemLog {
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

func (s *Log) read(e events.Event, emit func(Row)) {
	switch b := e.Body.(type) {
	case events.SessionCreated:
		s.Name = b.Spec.Name
		s.Agent = b.Spec.Agent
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
		s.Agent = cmp.Or(b.Change.Agent, s.Agent)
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

func (s *Log) readTurn(e events.Event, emit func(Row)) {
	switch b := e.Body.(type) {
	case events.InputQueued:
		put(&s.Senders, b.Admission.ID, b.Admission.By)
		emit(aboutPrompt(s.row(e, "prompt", b.Admission.By, ""), "", b.Admission.Prompt))
	case events.InputSettled:
		delete(s.Senders, b.Receipt.Admission)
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
		s.Prompter = s.Senders[b.Admission]
		delete(s.Senders, b.Admission)
	case events.ToolUpdated:
		// Every call is closed in the log, by the agent or by Belay.
		if !b.Tool.Open() && !s.Tools[b.Tool.ID] {
			put(&s.Tools, b.Tool.ID, true)
			if s.Denied[b.Tool.ID] && b.Tool.Status == events.ToolFailed {
				b.Tool.Status = "denied" // agents report both alike
			}
			emit(aboutTool(s.row(e, "tool", s.Prompter, ""), b.Tool))
		}
	case events.TurnStopping:
		emit(s.row(e, "stop", *cmp.Or(b.By, &events.Principal{}), b.Cause.Message))
	case events.TurnLost:
		emit(s.row(e, "lost", s.Prompter, fmt.Sprintf("turn %d was lost", b.Generation)))
	case events.TurnEnded:
		if b.Receipt.Outcome == events.Discarded {
			emit(s.row(e, "lost", *cmp.Or(b.By, &events.Principal{}), fmt.Sprintf("turn %d: %s", b.Turn.Generation, b.Receipt.Reason)))
		}
		s.Prompter = events.Principal{}
		s.Gates = nil
		s.Tools = nil
		s.Denied = nil
		if len(s.Senders) == 0 {
			s.Senders = nil
		}
	}
}

func (s *Log) readGate(e events.Event, emit func(Row)) {
	switch b := e.Body.(type) {
	case events.GateOpened:
		put(&s.Gates, b.Gate.ID, b.Gate)
	case events.GateDecided:
		emit(s.verdict(e, "automatic", s.Prompter, b.Gate, b.Resolution))
	case events.GateSettled:
		r := b.Resolution
		emit(s.verdict(e, "verdict", *cmp.Or(r.By, &events.Principal{}), s.Gates[r.Gate], r))
		if g := b.Grant; g != nil {
			row := s.row(e, "grant", g.By, fmt.Sprintf("%s: %s, until %s",
				g.ID, g.Covers(), g.Expires.Format(time.RFC3339)))
			row.Tool = g.Tool
			emit(row)
		}
		delete(s.Gates, r.Gate)
	case events.GrantRevoked:
		emit(s.row(e, "grant", b.By, b.Grant+": revoked"))
	}
}

func (s *Log) verdict(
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
		put(&s.Denied, gate.Tool.ID, r.Verdict == events.Deny)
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
