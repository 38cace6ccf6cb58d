package typed

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
)

// FuzzRead has a closed, an open and an unseen card, each of any kind. Only the open one may get an answer.
func FuzzRead(f *testing.F) {
	for i, words := range []string{"yes", "G1-2 deny: wait", "allow g1-3", "g1-1 1", "!STOP now", "red"} {
		f.Add(words, uint8(i), uint8(i), uint8(i/2), uint8(i))
	}
	kinds := []events.Gate{permission, colour, anyWords}
	f.Fuzz(func(t *testing.T, words string, closedKind, openKind, unseenKind, claim uint8) {
		closed := Closed{Claim: Claim(claim) % (Showing + 1)}
		closed.Gate = as("g1-1", kinds[closedKind%3])
		open := as("g1-2", kinds[openKind%3])
		unseen := as("g1-3", kinds[unseenKind%3])
		cards := Cards{Closed: []Closed{closed}, Open: []events.Gate{open}, Unseen: []events.Gate{unseen}}

		if m := Read(Text{Words: words, Accompanied: true}, isStop, cards); m.Meant() {
			t.Errorf("%q came with a file, and is %s", words, gist(m))
		}
		m := Read(Text{Words: words, Prefixes: "/!"}, isStop, cards)
		if m.Answer == nil {
			return
		}
		if m.Command != "" || m.Problem != nil || m.Answer.Gate != open.ID || answers.Check(open, *m.Answer) != nil {
			t.Errorf("%q means %+v, with the answer %+v", words, m, m.Answer)
		}
		named := answers.Names(words)
		if named != "" && !strings.EqualFold(named, open.ID) {
			t.Errorf("%q names %s, and answers %s", words, named, open.ID)
		}
		if named == "" && closed.Claim == Showing && fits(words, closed.Gate) {
			t.Errorf("%q may be for the card that has just closed, and answers the next", words)
		}
	})
}
