package audit

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestTheTablesColumnsLineUpBesideLongNames(t *testing.T) {
	at := time.Date(2030, 1, 31, 9, 12, 4, 0, time.UTC)
	rows := func(yield func(Row, error) bool) {
		_ = yield(Row{Time: at, Kind: "admin", User: "admin", Via: "configuration", Detail: "one"}, nil) &&
			yield(Row{Time: at, Kind: "prompt", User: "zoë", Via: "cli", Name: "work", Detail: "two"}, nil) &&
			yield(Row{Time: at, Kind: "prompt", User: "route:support", Via: "webhook", Name: "desk", Detail: "three"}, nil)
	}
	const want = `TIME                 KIND       WHO                      SESSION                     WHAT
2030-01-31 09:12:04  admin      admin (configuration)    -                           one
2030-01-31 09:12:04  prompt     zoë (cli)                work                        two
2030-01-31 09:12:04  prompt     route:support (webhook)  desk                        three
`
	var out strings.Builder
	if err := WriteTable(&out, rows); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &out, want)
	}
}

func TestATableIsWrittenAsItIsReadAndUpToAnError(t *testing.T) {
	broken := errors.New("the log cannot be read")
	var out strings.Builder
	rows := func(yield func(Row, error) bool) {
		for range measuredRows + 1 {
			if !yield(Row{Kind: "prompt"}, nil) {
				return
			}
		}
		if out.Len() == 0 {
			t.Error("every row was held back")
		}
		yield(Row{}, broken)
	}
	err := WriteTable(&out, rows)
	if written := strings.Count(out.String(), "prompt"); !errors.Is(err, broken) || written != measuredRows+1 {
		t.Errorf("got %d rows and %v", written, err)
	}
}
