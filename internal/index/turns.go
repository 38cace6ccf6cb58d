package index

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// passage is a piece of a turn's text.
type passage struct {
	id          int64
	scope, text string
	// split says that its turn has other passages.
	split bool
}

// A passage's scope has terms that no text can hold, by which a search narrows itself.
const splitTerm = "§split"

func creatorTerm(creator events.Principal) string {
	return "§c" + events.Digest([]byte(creator.Identity()))[:16]
}

func sessionTerm(n int64) string { return "§s" + strconv.FormatInt(n, 10) }

// words is what the table terms is given for a passage, to add it or to delete it.
func (p passage) words() string {
	var b strings.Builder
	for _, t := range parseText(p.text).tokens {
		b.WriteString(t.term)
		b.WriteByte(' ')
	}
	b.WriteString(p.scope)
	return b.String()
}

// putTurns stores the turns that a batch has changed, and returns their new passages.
func (d *database) putTurns(s session, p *projection) (passages []passage) {
	for _, t := range p.touched {
		id := d.putTurn(s, t)
		passages = append(passages, t.takePassages(s, id)...)
		if t.Open {
			d.exec(`INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)`, s.n, id, string(t.draft))
		} else {
			d.exec(`DELETE FROM drafts WHERE session = ?`, s.n)
		}
	}
	return passages
}

// takePassages returns those that are not stored yet, with their ids and scopes.
func (t *turn) takePassages(s session, id int64) []passage {
	passages := t.cut
	t.cut = nil
	for i := range passages {
		p := &passages[i]
		p.id |= id << passageBits
		p.scope = creatorTerm(s.summary.Creator) + " " + sessionTerm(s.n)
		if p.split {
			p.scope += " " + splitTerm
		}
	}
	return passages
}

func (d *database) putTurn(s session, t *turn) (id int64) {
	u := t.Usage
	if d.get(`SELECT id FROM turns WHERE session = ? AND generation = ?`, args{s.n, t.Generation}, &id) {
		d.exec(`UPDATE turns SET (input, output, cached, cost, currency) = (?, ?, ?, ?, ?) WHERE id = ?`,
			u.InputTokens, u.OutputTokens, u.CachedTokens, u.Cost, u.Currency, id)
		return id
	}
	for id = turnID(s.summary.ID, t); d.err == nil; id++ {
		added := d.exec(`INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING`,
			id, s.n, t.Generation, t.Started.UnixMicro(), t.Copied, t.By.Identity(), t.By.User, t.Agent, routeOf(t.By),
			u.InputTokens, u.OutputTokens, u.CachedTokens, u.Cost, u.Currency)
		if added > 0 {
			break
		}
	}
	return id
}

// turnID follows from the log alone, so that every index orders hits alike. It is 42 bits
// of milliseconds and 8 to tell sessions apart. Imported turns may all start at one moment.
func turnID(session string, t *turn) int64 {
	milliseconds := min(max(t.Started.UnixMilli(), 0), 1<<42-1<<32)
	return milliseconds<<8 + int64(crc32.ChecksumIEEE([]byte(session))&0xff) + int64(uint32(t.Generation))
}

// routeOf is "route:NAME" or "schedule:NAME" for a turn that one of those has prompted.
func routeOf(by events.Principal) string {
	if access.IsRoute(by.User) {
		return by.User
	}
	return ""
}

// putPassages goes in order, because FTS5 writes a segment whenever an id falls. It
// passes over those that an interrupted reading of a large turn has stored.
func (d *database) putPassages(passages []passage) {
	slices.SortFunc(passages, func(a, b passage) int { return cmp.Compare(a.id, b.id) })
	var added []passage
	for _, p := range passages {
		if d.exec(`INSERT OR IGNORE INTO passages VALUES (?, ?, ?)`, p.id, p.scope, p.text) > 0 {
			added = append(added, p)
		}
	}
	for _, p := range added {
		d.exec(`INSERT INTO terms (rowid, words) VALUES (?, ?)`, p.id, p.words())
	}
}

// eraseBytes is how much text one round erases.
const eraseBytes = 128 << 10

// erase removes some of the turns of deleted sessions, and reports whether any are
// left. Once none is, no file of the index holds anything of theirs.
func (d *database) erase() (more bool, err error) {
	var n int64
	next := func() { more = d.get(`SELECT session FROM erasing`, nil, &n) }
	if err := d.read(next); err != nil || !more {
		return false, err
	}
	err = d.write(func() {
		for budget := eraseBytes; more && budget > 0; next() {
			budget -= d.eraseSome(n)
		}
	})
	if err != nil || more {
		return more, err
	}
	return false, d.read(d.emptyJournal)
}

// eraseSome removes a few facts, or else one passage, turn or session. It returns about
// what that has cost, in bytes of text.
func (d *database) eraseSome(session int64) (cost int) {
	const rowCost = 128
	facts := d.exec(`DELETE FROM facts WHERE rowid IN (SELECT rowid FROM facts WHERE session = ? LIMIT 64)`, session)
	if facts > 0 {
		return int(facts) * rowCost
	}
	var id int64
	if !d.get(`SELECT id FROM turns WHERE session = ? ORDER BY generation`, args{session}, &id) {
		d.exec(`DELETE FROM erasing WHERE session = ?`, session)
		return rowCost
	}
	var p passage
	bounds := args{id << passageBits, (id + 1) << passageBits}
	if !d.get(`SELECT id, scope, text FROM passages WHERE id >= ? AND id < ?`, bounds, &p.id, &p.scope, &p.text) {
		d.exec(`DELETE FROM turns WHERE id = ?`, id)
		return rowCost
	}
	d.exec(`INSERT INTO terms (terms, rowid, words) VALUES ('delete', ?, ?)`, p.id, p.words())
	d.exec(`DELETE FROM passages WHERE id = ?`, p.id)
	return rowCost + len(p.text)
}
