package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Name is what people call a session: its name, or else its id.
func Name(s events.Summary) string { return cmp.Or(s.Name, s.ID) }

// Session is a session's line in reader's list.
func Session(s events.Summary, reader events.Principal, now time.Time) string {
	name := FullName(s, reader)
	line := fmt.Sprintf("%s: %s, %s, %s ago", name, s.Activity, Count(s.Turns, "turn"), Span(now.Sub(s.Updated)))
	if s.Offline {
		line += ", runner offline"
	}
	if s.Unread {
		line += ", unread"
	}
	if last := Last(s); last != "" {
		line += " (" + Outcome(events.Outcome(last), LastError(s, 120)) + ")"
	}
	if s.Title != "" {
		line += " - " + Brief(s.Title, 60)
	}
	return line
}

// Activity is a phrase for what a session is doing.
func Activity(s *events.State) string {
	if s.Offline {
		return activity(s) + ", and " + Offline(s)
	}
	return activity(s)
}

func activity(s *events.State) string {
	switch a := s.Activity(); {
	case a == events.ActivityDeleted:
		return s.Deleted.Cause.Message
	case a == events.ActivityLost:
		return fmt.Sprintf("turn %d was lost", s.Turn.Generation)
	case a == events.ActivityWaiting:
		return fmt.Sprintf("turn %d is waiting at %s", s.Generation, Count(len(s.Gates), "gate"))
	case s.Native != nil:
		return Native(s)
	case s.Stopping != nil:
		return fmt.Sprintf("turn %d is stopping", s.Generation)
	case a == events.ActivityRunning && s.Turn.Admission.Kind == events.KindUnprompted:
		return fmt.Sprintf("turn %d is running, begun by the agent", s.Generation)
	case a == events.ActivityRunning:
		return fmt.Sprintf("turn %d is running", s.Generation)
	case s.Waiting != "":
		return "queued: " + s.Waiting
	case a == events.ActivityQueued:
		return "queued"
	case s.Seq == 0:
		return "new; no owner has run it yet"
	case len(s.Background) > 0:
		return "idle, with " + Count(len(s.Background), "task") + " in the background"
	}
	return "idle after " + Count(s.Generation, "turn")
}

// Option is the value in force for one of the agent's options, or "".
func Option(s *events.State, id string) string {
	value := s.Settings.Options[id]
	for _, o := range s.Agent.Options {
		if o.ID == id {
			value = cmp.Or(value, o.Current)
		}
	}
	return value
}

// Fact is one labelled line about a session.
type Fact struct{ Label, Value string }

// Facts lists what there is to say of a session, apart from its gates, queue and grants.
func Facts(s *events.State) (facts []Fact) {
	add := func(label, value string, wanted bool) {
		if wanted && value != "" {
			facts = append(facts, Fact{label, value})
		}
	}
	add("Session", s.ID, s.Spec.Name == "")
	add("Session", s.Spec.Name+" ("+s.ID+")", s.Spec.Name != "")
	add("Title", s.Settings.Title, true)
	add("Status", Activity(s), true)
	if s.Deleted != nil {
		return facts
	}
	add("Last turn", LastEnding(s.Summary()), true)
	add("Background", cmp.Or(Tasks(s.Background), s.BackgroundStopped), true)
	add("Archived", "yes; a new prompt brings it back", s.Settings.Archived)
	add("Runner", s.Spec.Runner, true)
	add("Agent", s.Spec.Agent, true)
	add("Model", Option(s, "model"), true)
	add("Mode", Mode(s.Settings.Mode), true)
	add("Gate timeout", GateTimeout(s.Settings.GateTimeout), s.Settings.GateTimeout != "")
	add("Instructions", Brief(s.Instructions(), 80), true)
	add("Workspace", s.Settings.Workspace, true)
	if s.Worktree != nil {
		add("Branch", Branch(s), true)
	}
	if s.Spec.Fork != nil {
		add("Fork of", s.Spec.Fork.Session, true)
	}
	add("Pool", s.Spec.Pool, s.Spec.Pool != "default")
	add("Creator", s.Spec.Creator.String(), true)
	add("Shared with", Members(s.Settings.Members), true)
	add("MCP servers", MCP(s.Settings.MCP), true)
	add("Usage", Usage(s.Usage), s.Usage.Tokens() > 0 || s.Usage.Cost > 0)
	add("Context", Context(s.Usage), true)
	add("Budget", Budget(s.Settings.Budget), s.Settings.Budget != events.Budget{})
	return facts
}

// Members lists whom a session is shared with.
func Members(members []string) string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m
		if m == events.Everyone {
			names[i] = "everyone"
		}
	}
	return strings.Join(names, ", ")
}

// MCP lists servers by name.
func MCP(servers []events.MCPRef) string {
	names := make([]string, len(servers))
	for i, s := range servers {
		names[i] = s.Name
	}
	return strings.Join(names, ", ")
}

// Admission is one line about an input that waits or runs.
func Admission(a events.Admission) string {
	if a.Kind == events.KindUnprompted {
		return Unprompted(a)
	}
	what := Brief(a.Prompt.Text, 80)
	if what == "" && len(a.Prompt.Attachments) > 0 {
		what = Count(len(a.Prompt.Attachments), "attachment")
	}
	if a.Kind != events.KindSubmit {
		what = strings.TrimSpace("[" + string(a.Kind) + "] " + what)
	}
	return a.By.String() + ": " + what
}

// Unprompted stands where the prompt would, in a turn that the agent began.
func Unprompted(a events.Admission) string {
	return "the agent went on by itself, for " + a.By.String()
}

// Tasks lists an agent's background work on one line.
func Tasks(tasks []events.Task) string {
	titles := make([]string, len(tasks))
	for i, task := range tasks {
		titles[i] = Brief(task.Title, 80)
	}
	return strings.Join(titles, "; ")
}

// Change lists what a change of settings did: "mode accept_edits, model large".
func Change(c events.Change) string {
	var did []string
	add := func(what, value string) {
		if value != "" {
			did = append(did, what+" "+value)
		}
	}
	add("title", c.Title)
	add("agent", c.Agent)
	if c.Instructions != nil {
		add("instructions", cmp.Or(*c.Instructions, "off"))
	}
	add("workspace", c.Workspace)
	add("mode", string(c.Mode))
	add("gate timeout", c.GateTimeout)
	for _, id := range slices.Sorted(maps.Keys(c.Options)) {
		add(id, c.Options[id])
	}
	if c.Budget != nil {
		add("budget", Budget(*c.Budget))
	}
	add("shared with", Members(c.Share))
	add("no longer shared with", Members(c.Unshare))
	if c.Archived != nil {
		did = append(did, map[bool]string{true: "archived", false: "unarchived"}[*c.Archived])
	}
	if c.MCP != nil {
		add("MCP servers", cmp.Or(MCP(*c.MCP), "none"))
	}
	return strings.Join(did, ", ")
}
