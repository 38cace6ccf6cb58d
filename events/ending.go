package events

import (
	"strings"
	"time"
)

// UnreadFor is how long an ending stays unread if nobody reads it.
const UnreadFor = 30 * 24 * time.Hour

// maxLastReason is part of the fold: changing it changes [FoldVersion].
const maxLastReason = 512

func (s *State) noteEnding(at time.Time, r Receipt) {
	s.LastOutcome = r.Outcome
	s.LastReason = strings.Clone(Cut(r.Reason, maxLastReason))
	s.LastEnded = at
	s.LastDenied = r.Denied
	s.LastExpired = r.Expired
}

func (s *State) forgetEnding() {
	s.LastOutcome = ""
	s.LastReason = ""
	s.LastEnded = time.Time{}
	s.LastDenied = 0
	s.LastExpired = 0
}

// Expired counts the requests that nobody answered in time.
func (t Turn) Expired() (count int) {
	for _, p := range t.Parts {
		if p.Resolution != nil && p.Resolution.Expired {
			count++
		}
	}
	return count
}

// Concerns reports whether the session is one of p's own. That is [Summary.OpenTo],
// but of the sessions that admins see by their role alone, it counts only those that
// no person created, such as a schedule's.
func (s Summary) Concerns(p Principal) bool {
	if p.Role == Admin && !strings.Contains(s.Creator.User, ":") {
		p.Role = Approver
	}
	return s.OpenTo(p)
}

// UnreadBy reports whether the session's latest turn has an ending that is news to p,
// who has read up to the turn lastRead.
func (s Summary) UnreadBy(p Principal, lastRead uint64, now time.Time) bool {
	ended := s.LastOutcome != "" && (s.Activity == ActivityIdle || s.Activity == ActivityQueued)
	return ended && s.Turns > lastRead && now.Sub(s.LastEnded) < UnreadFor && s.Concerns(p)
}
