// Package audit turns logs into rows that say who did or allowed what. It reads
// the log alone, in one pass, and keeps only a few words for each session. It also
// records rejected sign-ins, which no other part of Belay would store.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/decoding"
)

// Kinds are the kinds of row.
var Kinds = []string{"prompt", "tool", "verdict", "automatic", "grant", "refusal", "stop", "takeover", "lost", "change", "admin", "damage", "ungated"}

// Row is one audited fact.
type Row struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	// User did it. For a tool call or an automatic verdict, they prompted the turn.
	User    string `json:"user,omitempty"`
	Via     string `json:"via,omitempty"`
	Account string `json:"account,omitempty"`
	// Session is empty for a row of the system log.
	Session string `json:"session,omitempty"`
	Name    string `json:"name,omitempty"`
	Seq     uint64 `json:"seq"`
	Agent   string `json:"agent,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Verdict string `json:"verdict,omitempty"`
	// Rule is the grant, mode or rule behind an automatic verdict.
	Rule string `json:"rule,omitempty"`
	// Detail is cut, with a mark, only where the event itself holds a preview.
	Detail string `json:"detail,omitempty"`
}

// Read yields the rows that pass a filter, in the order stored. An error is the
// last thing yielded; a commit that cannot be read is a row, not an error.
func Read(ctx context.Context, c *client.Client, f Filter, progress func(share float64)) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		sessions, going := map[string]*session{}, true
		emit := func(r Row) { going = going && (!f.passes(r) || yield(r, nil)) }
		all := func(data []byte) ([]byte, bool) { return data, true }
		for item, err := range decoding.Ahead(c.Commits(ctx, f.Session, progress), all) {
			commit := item.Commit
			err = cmp.Or(err, item.Err)
			if errors.Is(err, events.ErrCorrupt) {
				going = yield(Row{Kind: "damage", Detail: err.Error() + "; run `belay verify`"}, nil)
			} else if err != nil {
				yield(Row{}, err)
				return
			}
			s := sessions[commit.Session]
			if s == nil {
				s = &session{id: commit.Session}
				sessions[s.id] = s
			}
			for _, e := range commit.Events {
				s.read(e, emit)
			}
			if !going {
				return
			}
		}
	}
}

// session is what later rows need to know of earlier events.
type session struct {
	id, name, agent string
	senders         map[string]events.Principal // of the admissions in the queue
	prompter        events.Principal
	gates           map[string]events.Gate // open
	tools           map[string]bool        // the calls of this turn that have a row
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
		emit(s.row(e, "prompt", b.Admission.By, b.Admission.Prompt.Text))
	case events.InputSettled:
		switch delete(s.senders, b.Receipt.Admission); b.Receipt.Outcome {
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
			r := s.row(e, "tool", s.prompter, string(b.Tool.Status)+": "+action(b.Tool))
			r.Tool = b.Tool.Key()
			emit(r)
		}
	case events.TurnStopping:
		emit(s.row(e, "stop", *cmp.Or(b.By, &events.Principal{}), b.Cause.Message))
	case events.TurnLost:
		emit(s.row(e, "lost", s.prompter, fmt.Sprintf("turn %d was lost", b.Generation)))
	case events.TurnEnded:
		if b.Receipt.Outcome == events.Discarded {
			emit(s.row(e, "lost", *cmp.Or(b.By, &events.Principal{}), fmt.Sprintf("turn %d: %s", b.Turn.Generation, b.Receipt.Reason)))
		}
		if s.prompter, s.gates, s.tools = (events.Principal{}), nil, nil; len(s.senders) == 0 {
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

func (s *session) verdict(e events.Event, kind string, by events.Principal, gate events.Gate, r events.Resolution) Row {
	row := s.row(e, kind, by, gate.Message)
	row.Verdict, row.Rule = string(r.Verdict), r.Rule
	if r.Expired {
		row.Rule = "nobody answered in time"
	}
	if gate.Tool != nil {
		row.Tool, row.Detail = gate.Tool.Key(), action(*gate.Tool)
	}
	for _, q := range gate.Questions {
		row.Detail = strings.TrimSpace(row.Detail + " " + q.Text)
	}
	if r.By != nil && r.Reason != "" {
		row.Detail += " (reason: " + r.Reason + ")"
	}
	return row
}

func action(t events.Tool) string {
	return cmp.Or(t.Command, strings.Join(t.Paths, " "), t.Title, t.Input)
}
