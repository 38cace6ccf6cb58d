package payloads

import (
	"net/http"
	"testing"
)

func TestPaths(t *testing.T) {
	p, err := Decode([]byte(`{"a":{"b":[{"c":"x"},{"c":2},{}]},"k.d":1,"#":3,"big":123456789012345678901234567890,"f":42.0,"x":4.2e1,"huge":1e999999,"X":4E+01,"Huge":1E+100,"s":" 42 ",
		"t":true,"n":null,"nl":"a\r\nb","e":{"u":"\u00e9\/\u003c\n"},"str":"{\"in\":1}"}`), "", 8)
	if err != nil {
		t.Fatal(err)
	}
	p.Event, p.Header = "push", http.Header{"X-Team": {"ops"}, "Authorization": {"Bearer s"}, "X-Gitlab-Token": {"s"}}
	for source, want := range map[string][2]string{ // text, key
		"a.b.0.c": {"x", "x"}, "payload.a.b.1.c": {"2", "2"}, "a.b.*.c": {"[\n  \"x\",\n  2\n]", ""}, "a.b.9": {}, "a.b.#": {}, "str.in": {},
		`k\.d`: {"1", "1"}, "#": {"3", "3"}, "b*": {}, "@this": {}, "f": {"42.0", "42"}, "s": {" 42 ", "42"}, "t": {"true", ""}, "n": {},
		"big": {"123456789012345678901234567890", "123456789012345678901234567890"}, "nl": {"a\nb", "a\nb"}, "e": {"{\n  \"u\": \"é/<\\n\"\n}", ""},
		"x": {"4.2e1", "42"}, "X": {"4E+01", "40"}, "Huge": {"1E+100", "1E+100"}, "huge": {"1e999999", "1e999999"},
		"event_type": {"push", "push"}, "headers.x-team": {"ops", "ops"}, "headers.authorization": {}, "headers.x-gitlab-token": {},
	} {
		path, err := ParsePath(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]string{p.Get(path).Text(), p.Get(path).Key()}; got != want {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"a":["\\\"{"]}`, "a=1&a=2&payload=%7B", "\xff\xfe{\x00}\x00", `{"a":"\ud800"}`, "\u00a0{}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		p, err := Decode(body, formType, 16)
		if err != nil {
			return
		}
		text := p.Field().Text()
		again, err := Decode([]byte(text), "", 16)
		if err != nil || again.Field().Text() != text {
			t.Errorf("%q reads as %q, which does not read as itself: %v", body, text, err)
		}
	})
}
