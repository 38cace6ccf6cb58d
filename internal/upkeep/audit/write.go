package audit

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// measuredRows is how many rows of a table are held back at a time, to be measured.
const measuredRows = 1000

// WriteTable writes rows for people, one a line. A user's name is never cut, so WHO is as wide
// as the longest among each [measuredRows]. The other columns have fixed widths.
func WriteTable(w io.Writer, rows iter.Seq2[Row, error]) error {
	const format = "%-19s  %-9s  %-18s\t%-26s  %s\n"
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, format, "TIME", "KIND", "WHO", "SESSION", "WHAT")
	written := 0
	for r, err := range rows {
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		what := strings.TrimSpace(r.Verdict + " " + r.Tool)
		if what != "" {
			what += ": "
		}
		what += events.Cut(r.Detail, 200)
		if r.Rule != "" {
			what += " [" + r.Rule + "]"
		}
		who := plain.Line(events.Principal{User: cmp.Or(r.User, "-"), Via: r.Via}.String())
		session := plain.Line(events.Cut(cmp.Or(r.Name, r.Title, r.Session, "-"), 26))
		fmt.Fprintf(table, format, r.Time.Format(time.DateTime), r.Kind, who, session, plain.Line(what))
		written++
		if written%measuredRows == 0 {
			if err := table.Flush(); err != nil {
				return err
			}
		}
	}
	return table.Flush()
}

// WriteCSV writes rows for a spreadsheet: UTF-8 with a byte-order mark, CRLF, and
// no cell that it would take for a formula. Programs count on the columns, so a
// title has none of its own: it stands in for a missing name.
func WriteCSV(w io.Writer, rows iter.Seq2[Row, error]) error {
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	_ = out.Write([]string{"time", "kind", "user", "via", "account", "session", "name", "seq", "agent", "tool", "verdict", "rule", "detail"})
	for r, err := range rows {
		cells := []string{
			r.Time.Format(time.RFC3339Nano), r.Kind, r.User, r.Via, r.Account, r.Session, cmp.Or(r.Name, r.Title),
			strconv.FormatUint(r.Seq, 10), r.Agent, r.Tool, r.Verdict, r.Rule, r.Detail,
		}
		for i, text := range cells {
			cells[i] = cell(text)
		}
		if err == nil {
			err = out.Write(cells)
		}
		if err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// maxCell is under the most that spreadsheets keep in one.
const maxCell = 32000

// cell puts an apostrophe before anything that could begin a formula. A
// spreadsheet set to split at semicolons or tabs starts new cells there, and
// then new rows at line breaks, so those places get one too.
func cell(text string) string {
	var safe strings.Builder
	atStart := true
	for _, r := range plain.Text(events.Cut(text, maxCell)) {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(r)
		atStart = r == ';' || r == '\t' || r == '\n' || atStart && (unicode.IsSpace(r) || r == '"')
	}
	return safe.String()
}
