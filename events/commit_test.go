package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

// fill gives every field of v a value, so that a seed names them all.
func fill(v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case !v.CanSet() || depth > 6:
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), depth+1)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth+1)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), depth+1)
	case v.Type() == reflect.TypeFor[map[string]string]():
		v.Set(reflect.ValueOf(map[string]string{"k": "v"}))
	case kind == reflect.String:
		v.SetString("é\n")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.CanUint():
		v.SetUint(7)
	case v.CanFloat():
		v.SetFloat(0.5)
	}
}

func commitOfEachType() (all [][]byte) {
	for _, d := range decoders {
		empty, _ := d.decode([]byte("{}"))
		body := reflect.New(reflect.TypeOf(empty)).Elem()
		fill(body, 0)
		e := NewEvent(1, 1, time.Unix(1e9, 0).UTC(), body.Interface().(Body))
		all = append(all, (&Commit{Session: "s", Events: []Event{e, e}}).Encode())
	}
	return all
}

// FuzzCommit checks that a commit is refused by name, or else can be folded and written out.
func FuzzCommit(f *testing.F) {
	for _, data := range commitOfEachType() {
		f.Add(data)
	}
	for name := range decoders {
		f.Add([]byte(strings.Replace(firstCommit, `"chunk"`, `"`+name+`"`, 1)))
	}
	for _, edit := range [][2]string{
		{`"chunk"`, `"hologram"`},
		{`"seq":1`, `"seq":18446744073709551615`},
		{`"seq":1`, `"seq":30000000000000000000`},
		{`"seq":1`, `"seq":01`},
		{`"session":"`, `"session":"\u0041`},
		{`"kind"`, `"more":[{},{"type":"chunk","data":{}}],"kind"`},
		{`"data":{`, `"data": {`},
		{`}]}`, `,"type":"notice"}]}`},
		{`","data":{"kind":"text","text":"<b>"}`, ``},
		{`{"kind":"text","text":"<b>"}`, ` `},
		{`02T03`, `02U03`},
		{`006Z`, `006+24:00`},
		{`006Z`, `006-23:60`},
		{`"chunk","data":{`, `"gate.settled","data":{"grant":{"expires":"2030-01-02T03:04:05+24:00"},`},
		{`<b>`, `\ud800\u0041 \u00e9` + "\xff"},
	} {
		f.Add([]byte(strings.Replace(firstCommit, edit[0], edit[1], 1)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := DecodeCommit(data)
		if err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
				t.Fatalf("refused with %v", err)
			}
			return
		}
		if c.Last().Seq < c.First().Seq {
			t.Fatalf("its events are numbered from %d to %d", c.First().Seq, c.Last().Seq)
		}
		state := State{ID: c.Session, Seq: c.First().Seq - 1, Head: c.Prev, Turn: &Turn{}}
		if _, err := state.Fold(c); err != nil || state.Seq != c.Last().Seq {
			t.Fatalf("folded to seq %d: %v", state.Seq, err)
		}
		if _, err := json.Marshal([]any{state.Clone(), state.Summary(), c.Events}); err != nil {
			t.Fatal(err)
		}
		if again, err := DecodeCommit(c.Encode()); err != nil || !bytes.Equal(again.Encode(), c.Encode()) {
			t.Fatalf("it does not read back as it is written: %v", err)
		}
	})
}

func TestDeepCommitsAreRefused(t *testing.T) {
	for _, depth := range []int{10_001, 8 << 20} {
		deep := `"deep":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `,"kind"`
		if _, err := DecodeCommit([]byte(strings.Replace(firstCommit, `"kind"`, deep, 1))); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%d deep: %v", depth, err)
		}
	}
	if _, err := DecodeCommit([]byte(strings.Replace(firstCommit, "<b>", strings.Repeat("[", 20_000)+" +24:00", 1))); err != nil {
		t.Errorf("brackets in text: %v", err)
	}
}
