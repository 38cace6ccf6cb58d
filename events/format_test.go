package events

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/plain"
)

// Stored logs depend on these values. They were computed with sha256sum.
func TestFrozenHashes(t *testing.T) {
	const session = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
	for got, want := range map[string]string{
		AdmissionID(session, "hello"): "932eb6d7a8cecc60af20d540ffbc71e6",
		AdmissionID(session, "日本語"):   "91dc4c03ed1221e1920d57092a6b2bfa",
		Command{Kind: KindSubmit, Prompt: &Prompt{Text: "a<b"}, InputID: "x", Yes: true, Generation: 3}.ContentHash(): "36924f4926bb5c695b65bf2af1331c6e03a0e0f9a1b9806c0d4bf64ebb8b8f97",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

const firstCommit = `{"format":1,"min_writer":1,"session":"s","epoch":1,"seq":1,"holder":"h","time":"2030-01-02T03:04:05.006Z","prev":"",` +
	`"events":[{"type":"session.claimed","data":{"holder":"h"}},{"type":"chunk","data":{"kind":"text","text":"<b>"}}]}`

func TestCommitBytes(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC)
	c := Commit{MinWriter: 1, Session: "s", Holder: "h", Events: []Event{
		NewEvent(1, 1, at, SessionClaimed{Holder: "h"}), NewEvent(2, 1, at, Chunk{Kind: PartText, Text: "<b>"}),
	}}
	if got := string(c.Encode()); got != firstCommit {
		t.Fatalf("got %s", got)
	}
	if read, err := DecodeCommit([]byte(firstCommit)); err != nil || !reflect.DeepEqual(read, c) {
		t.Fatalf("read back %+v, %v", read, err)
	}
}

func TestUnknownEventsAndFieldsAreKept(t *testing.T) {
	newer := strings.NewReplacer(`"chunk"`, `"hologram"`, `{"holder":"h"}`, `{"holder":"h","rack":7}`, `"prev"`, `"zone":"eu","prev"`).Replace(firstCommit)
	c, err := DecodeCommit([]byte(newer))
	if err != nil {
		t.Fatal(err)
	}
	state := State{ID: "s"}
	if _, err := state.Fold(c); err != nil || state.Seq != 2 || state.Holder != "h" {
		t.Fatalf("folded to %+v, %v", state, err)
	}
	out, _ := json.Marshal(c.Events)
	if !strings.Contains(string(out), `"rack":7`) || !strings.Contains(string(out), `"type":"hologram","data":{"kind":"text"`) {
		t.Errorf("written back as %s", out)
	}
}

func TestBadCommitsAreRefused(t *testing.T) {
	for _, c := range []struct {
		old, new string
		want     error
	}{
		{`"format":1`, `"format":2`, ErrNewerFormat},
		{`"format":1,"min_writer":1`, `"format":2,"min_writer":{}`, ErrNewerFormat},
		{`"format":1,`, ``, ErrCorrupt},
		{`]}`, ``, ErrCorrupt},
		{`"text":"<b>"`, `"text":5`, ErrCorrupt},
		{`"seq":1`, `"seq":2`, ErrCorrupt},
		{`"prev":""`, `"prev":"00"`, ErrCorrupt},
		{`"session":"s"`, `"session":"other"`, ErrCorrupt},
	} {
		commit, err := DecodeCommit([]byte(strings.Replace(firstCommit, c.old, c.new, 1)))
		if err == nil {
			_, err = (&State{ID: "s"}).Fold(commit)
		}
		if !errors.Is(err, c.want) {
			t.Errorf("with %s: got %v, want %v", c.new, err, c.want)
		}
	}
}

func TestAbridgedValuesFitAndComeBackWhole(t *testing.T) {
	huge := strings.Repeat("\x01日", 50<<10)
	tool := Tool{ID: "t", Name: huge, Title: huge, Command: huge, Input: huge, Output: huge, Diffs: []Diff{{New: huge}}}
	roundTrip(t, Prompt{Text: huge})
	roundTrip(t, tool)
	roundTrip(t, Gate{Tool: &tool, Message: huge, Questions: []Question{{Text: huge}}})
	roundTrip(t, Turn{Admission: Admission{Prompt: Prompt{Text: huge}}, Summary: huge, Parts: []Part{{Kind: PartText, Text: huge}}})
}

func roundTrip[T Large[T]](t *testing.T, v T) {
	short, whole := Abridge(v)
	if data := plain.JSON(short); len(data) > MaxInline || !utf8.Valid(data) || !strings.Contains(string(data), "…") {
		t.Errorf("the %T preview has %d bytes, or no mark of its cut", v, len(data))
	}
	back, err := Expand(short, func(b Blob) ([]byte, error) {
		if b != BlobOf(whole) {
			t.Errorf("the %T preview names another blob", v)
		}
		return whole, nil
	})
	if err != nil || !reflect.DeepEqual(back, v) {
		t.Errorf("the %T came back changed: %v", v, err)
	}
}

func TestStateStaysBounded(t *testing.T) {
	state, size := State{ID: "s"}, map[int]int{}
	apply := func(b Body) { state.Apply(NewEvent(state.Seq+1, 1, time.Time{}, b)) }
	for n := 1; n <= 6400; n++ {
		apply(InputQueued{Admission{ID: "a"}})
		apply(TurnStarted{Generation: uint64(n), Admission: "a"})
		apply(GateOpened{Gate{ID: "g"}})
		apply(GateSettled{Resolution: Resolution{Answer: Answer{Gate: "g"}}, Grant: &Grant{Tool: string(rune(n))}})
		apply(Chunk{Kind: PartText, Text: "text"})
		apply(TurnEnded{Receipt: Receipt{Admission: "a"}})
		if n%640 == 0 {
			size[n] = len(plain.JSON(state))
		}
	}
	if size[6400] > size[640]+16 || state.Evicted+uint64(len(state.Receipts)) != 6400 {
		t.Errorf("sizes %v, with %d receipts evicted", size, state.Evicted)
	}
}

func TestCloneIsIndependent(t *testing.T) {
	a := &State{Turn: &Turn{}}
	say := func(s *State, text string) { s.Apply(Event{Body: Chunk{Kind: PartText, Text: text}}) }
	say(a, "one")
	say(a, " two")
	b := a.Clone()
	say(a, " left")
	say(b, " right")
	if a.Turn.Reply() != "one two left" || b.Turn.Reply() != "one two right" {
		t.Errorf("got %q and %q", a.Turn.Reply(), b.Turn.Reply())
	}
}

// The page must name every event type, and every field that one can hold.
func TestFormatIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/log-format.md")
	if err != nil {
		t.Fatal(err)
	}
	named := func(word string) bool { return strings.Contains(string(page), "`"+word+"`") }
	seen := map[reflect.Type]bool{reflect.TypeFor[time.Time](): true}
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || seen[typ] {
			return
		}
		seen[typ] = true
		for field := range typ.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && !named(name) {
				t.Errorf("the field %s of %s is not documented", name, typ.Name())
			}
			if field.IsExported() {
				walk(field.Type)
			}
		}
	}
	walk(reflect.TypeFor[wireCommit]())
	walk(reflect.TypeFor[Command]())
	for name, d := range decoders {
		body, _ := d.decode([]byte("{}"))
		if walk(reflect.TypeOf(body)); !named(name) {
			t.Errorf("the event %s is not documented", name)
		}
	}
}
