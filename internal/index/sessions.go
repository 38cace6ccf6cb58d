package index

import (
	"cmp"
	"database/sql"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

// departuresKept is how long a feed can be away and still be told what it has lost.
const departuresKept = 7 * 24 * time.Hour

// session is a row of sessions; schema.sql says what the columns are.
type session struct {
	n                int64
	listed, seq, log uint64
	messages         uint64
	behind           bool
	changed          int64
	gates            string
	// summary is from the log if that has been read as far as the entry, and otherwise the entry.
	summary events.Summary
}

// The keys of the table audience.
const (
	admins        = "admins"
	creatorPrefix = "creator "
	memberPrefix  = "member "
)

// audience and keys together mirror [events.Summary.OpenTo].
func audience(s events.Summary) []string {
	all := []string{admins, creatorPrefix + s.Creator.Identity()}
	for _, name := range s.Members {
		member := events.Principal{User: name, UserID: s.MemberIDs[name]}
		all = append(all, memberPrefix+member.Identity())
	}
	return all
}

// keys are those under which a principal finds sessions.
func keys(by events.Principal) []string {
	switch {
	case !by.Role.Valid():
		return []string{}
	case by.Role == events.Admin:
		return []string{admins}
	}
	return append(memberKeys(by), creatorPrefix+by.Identity())
}

func memberKeys(by events.Principal) []string {
	all := []string{memberPrefix + by.Identity(), memberPrefix + events.Everyone}
	if by.Place != "" {
		all = append(all, memberPrefix+by.Place)
	}
	return all
}

// visible is a condition on the session s. It needs the parameter [keysOf].
const visible = `EXISTS (SELECT 1 FROM audience v
	WHERE v.who IN (SELECT value FROM json_each(:keys)) AND v.updated = s.updated AND v.id = s.id)`

func keysOf(by events.Principal) sql.NamedArg { return sql.Named("keys", toJSON(keys(by))) }

// session returns one whose n is zero if there is none.
func (d *database) session(id string) (s session) {
	d.get(`SELECT n, listed, seq, log, messages, behind, changed, gates, summary FROM sessions WHERE id = ?`, args{id},
		&s.n, &s.listed, &s.seq, &s.log, &s.messages, &s.behind, &s.changed, &s.gates, asJSON{&s.summary})
	return s
}

// putEntry takes in an entry of the catalogue, and reports whether its session is new.
func (d *database) putEntry(entry events.Summary) (added bool) {
	old := d.session(entry.ID)
	s := old
	s.listed = entry.Seq
	if old.n == 0 || entry.Seq > old.seq {
		s.summary = entry
		s.behind = entry.Seq > old.seq
	}
	d.putSession(old, s)
	return old.n == 0
}

func (d *database) putSession(old, s session) {
	switch {
	case d.meta.Horizon == 0:
		// When it changed is not known, but a feed that comes from another index needs a time.
		s.changed = min(s.summary.Updated.UnixMicro(), d.meta.Stamp)
	case isNews(old, s):
		s.changed = d.stamp()
	}
	summary := s.summary
	waiting := summary.Activity == events.ActivityWaiting || summary.Activity == events.ActivityLost
	values := args{
		s.listed, s.seq, s.log, s.messages, s.behind, s.changed, s.gates, summary.Updated.UnixMicro(), waiting,
		summary.Archived, summary.Workspace, summary.Origin, protocol.Label(summary), toJSON(summary), summary.ID,
	}
	const columns = `listed, seq, log, messages, behind, changed, gates, updated, waiting,
		archived, workspace, origin, label, summary`
	const marks = `?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
	if old.n == 0 {
		d.exec(`INSERT INTO sessions (`+columns+`, id) VALUES (`+marks+`, ?)`, values...)
		d.get(`SELECT last_insert_rowid()`, nil, &s.n)
		d.meta.Sessions++
	} else {
		d.exec(`UPDATE sessions SET (`+columns+`) = (`+marks+`) WHERE id = ?`, values...)
	}
	d.putAudience(old, s)
}

// isNews reports whether a list or what waits would look different. The output of a
// running turn is not news.
func isNews(old, s session) bool {
	before := old.summary
	before.Seq = s.summary.Seq
	before.Updated = s.summary.Updated
	movedUp := s.summary.Updated.After(old.summary.Updated) && s.summary.Activity != events.ActivityRunning
	return movedUp || old.gates != s.gates || toJSON(before) != toJSON(s.summary)
}

// putAudience goes from one session's rows to another's. Either may be none.
func (d *database) putAudience(old, s session) {
	var had, has []string
	if old.n != 0 {
		had = audience(old.summary)
	}
	if s.n != 0 {
		has = audience(s.summary)
	}
	from := protocol.PositionOf(old.summary)
	to := protocol.PositionOf(s.summary)
	if from == to && slices.Equal(had, has) {
		return
	}
	for _, who := range had {
		d.exec(`DELETE FROM audience WHERE who = ? AND updated = ? AND id = ?`, who, from.Updated, from.ID)
		if !slices.Contains(has, who) {
			d.exec(`INSERT OR IGNORE INTO departures VALUES (?, ?, ?)`, s.changed, who, from.ID)
		}
	}
	for _, who := range has {
		d.exec(`INSERT OR IGNORE INTO audience VALUES (?, ?, ?, ?)`, who, to.Updated, to.ID, s.n)
	}
}

// stamp returns a new one.
func (d *database) stamp() int64 {
	d.meta.Stamp = max(d.meta.Stamp+1, time.Now().UnixMicro())
	return d.meta.Stamp
}

// removeSession takes a session out of every answer at once. Its turns, which may
// be many, are left for [database.erase].
func (d *database) removeSession(id string) {
	old := d.session(id)
	if old.n == 0 {
		return
	}
	d.putAudience(old, session{changed: d.stamp()})
	d.exec(`DELETE FROM sessions WHERE n = ?`, old.n)
	d.exec(`DELETE FROM cursors WHERE session = ?`, old.n)
	d.exec(`DELETE FROM drafts WHERE session = ?`, old.n)
	d.exec(`INSERT INTO erasing VALUES (?)`, old.n)
	d.meta.Sessions--
}

func (d *database) forgetOldDepartures() {
	limit := time.Now().Add(-departuresKept).UnixMicro()
	if d.exec(`DELETE FROM departures WHERE changed < ?`, limit) > 0 {
		d.meta.Horizon = max(d.meta.Horizon, limit)
	}
}

// hasUnread reports whether the principal may see a session that is behind, or one of those named.
func (d *database) hasUnread(by events.Principal, named []string) bool {
	var one int
	values := args{keysOf(by), idsOf(named)}
	return d.get(`SELECT 1 FROM sessions s WHERE behind AND `+visible, values, &one) ||
		d.get(`SELECT 1 FROM sessions s WHERE id IN (SELECT value FROM json_each(:ids)) AND `+visible, values, &one)
}

func idsOf(ids []string) sql.NamedArg {
	if len(ids) == 0 {
		return sql.Named("ids", "[]")
	}
	return sql.Named("ids", toJSON(ids))
}

// clamp bounds the length of a page.
func clamp(limit, most int) int { return min(max(cmp.Or(limit, most), 1), most) }
