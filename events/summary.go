package events

import (
	"cmp"
	"slices"
	"time"
)

// Activity is what a session is doing, in a word.
type Activity string

// The activities of a session.
const (
	ActivityIdle    Activity = "idle"
	ActivityQueued  Activity = "queued"
	ActivityRunning Activity = "running"
	// ActivityWaiting means that a gate is open.
	ActivityWaiting Activity = "waiting"
	ActivityLost    Activity = "lost"
	ActivityDeleted Activity = "deleted"
)

// Summary is a session's line in the catalogue.
type Summary struct {
	ID string `json:"id"`
	Spec
	// Origin is the folder that the session's worktree was made from, if it has one.
	Origin   string   `json:"origin,omitempty"`
	Title    string   `json:"title,omitempty"`
	Activity Activity `json:"status"`
	Turns    uint64   `json:"turns"`
	Queued   int      `json:"queued"`
	Held     int      `json:"held,omitempty"`
	// Offline is as in [State].
	Offline bool `json:"offline,omitempty"`
	// LastOutcome and Denied are from the receipt of the last turn that ended.
	LastOutcome Outcome `json:"last_outcome,omitempty"`
	Denied      int     `json:"denied,omitempty"`
	// LastReason, LastEnded and Expired are as in [State].
	LastReason string    `json:"last_reason,omitempty"`
	LastEnded  time.Time `json:"last_ended,omitzero"`
	Expired    int       `json:"expired,omitempty"`
	// Unread is [Summary.UnreadBy] whoever asked for a list. It is false anywhere but in a list or a feed.
	Unread bool `json:"unread"`
	// Background counts the agent's tasks that run apart from any turn.
	Background int      `json:"background,omitempty"`
	Members    []string `json:"members,omitempty"`
	// MemberIDs is as in [Settings].
	MemberIDs map[string]string `json:"member_ids,omitempty"`
	Archived  bool              `json:"archived,omitempty"`
	Seq       uint64            `json:"seq"`
	// Updated is when a person or the agent last did something in the session.
	Updated time.Time `json:"updated"`
}

// isActivity reports whether an event is something that a person or the agent
// did, and not Belay's own bookkeeping. A command that has an effect has an event
// for it, so its receipt need not count.
func isActivity(body Body) bool {
	switch body.(type) {
	case SessionClaimed, SessionReleased, SessionForked, BindingAdded, BindingRemoved,
		InputSettled, InputRepeated, InputWaiting, InputsHeld, QueuePaused,
		AgentAttached, AgentDescribed, TitleSuggested, UsageAdded, BranchNamed,
		SessionPlaced, RunnerChanged,
		VerdictReported, GrantRevoked, RouteInstructed, EventLost, Unrecognised:
		return false
	}
	return true
}

// Activity is what the session is doing.
func (s *State) Activity() Activity {
	switch {
	case s.Deleted != nil:
		return ActivityDeleted
	case s.Lost:
		return ActivityLost
	case len(s.Gates) > 0:
		return ActivityWaiting
	case s.Turn != nil:
		return ActivityRunning
	case len(s.Queue)+len(s.Held) > 0:
		return ActivityQueued
	}
	return ActivityIdle
}

// Summary describes the session, with the workspace that it has now.
func (s *State) Summary() Summary {
	spec := s.Spec
	origin := ""
	spec.Workspace = s.Settings.Workspace
	if s.Worktree != nil {
		origin = s.Spec.Workspace
	}
	return Summary{
		ID:          s.ID,
		Spec:        spec,
		Origin:      origin,
		Title:       s.Settings.Title,
		Activity:    s.Activity(),
		Turns:       s.Generation,
		Queued:      len(s.Queue),
		Held:        len(s.Held),
		Background:  len(s.Background),
		LastOutcome: s.LastOutcome,
		Denied:      s.LastDenied,
		LastReason:  s.LastReason,
		LastEnded:   s.LastEnded,
		Expired:     s.LastExpired,
		Members:     s.Settings.Members,
		MemberIDs:   s.Settings.MemberIDs,
		Archived:    s.Settings.Archived,
		Seq:         s.Seq,
		Updated:     cmp.Or(s.Active, s.Updated),
		Offline:     s.Offline,
	}
}

// OpenTo reports whether p may see the session. It is private to its creator,
// its members and admins; what they may do there depends on their role.
func (s Summary) OpenTo(p Principal) bool {
	if !p.Role.Valid() {
		return false
	}
	return p.Role == Admin || p.Identity() == s.Creator.Identity() ||
		slices.ContainsFunc(s.Members, func(m string) bool {
			return m == Everyone || m == p.Place || m == p.User && s.MemberIDs[m] == p.UserID
		})
}
