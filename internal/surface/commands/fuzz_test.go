package commands

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/belay/belay/internal/config"
)

// FuzzHandle types text where there is no session. Only a prefix and a whole name
// make a command, and what follows the name is passed on as it was typed.
func FuzzHandle(f *testing.F) {
	// The disabled commands are those that would need a client.
	r, err := New(config.Commands{Disabled: []string{"new", "list", "attach"}, Custom: map[string]config.Command{"Échos": {Prompt: "<{args}>"}}})
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{
		"/help", " !STEER\u00a0a  b\r\n", "/échos {args} \xff", "/steer", "/help me", "/list", "/undo 2", "/etc/hosts is wrong", "/ help", "//help", "!", "é",
		"/model large\u00a0Confirm", "/delete unconfirm",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		handle := func(text, prefixes string) (Result, bool) {
			res, isCommand, err := r.Handle(t.Context(), Request{InputID: "id", Text: text, Prefixes: prefixes})
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			return res, isCommand
		}
		first := append(strings.Fields(text), " ")[0]
		_, rest, _ := strings.Cut(text, first)
		prefix, name, args := first[:1], strings.ToLower(first[1:]), strings.TrimSpace(rest)

		res, isCommand := handle(text, "/!")
		if isCommand != ((prefix == "/" || prefix == "!") && r.Claims(name)) {
			t.Fatalf("%q is a command: %t", text, isCommand)
		}
		if _, slashed := handle(text, ""); slashed != (isCommand && prefix == "/") || slashed != (r.Named(text) != "") {
			t.Fatalf("with a slash alone, %q is a command: %t, and is named %q", text, slashed, r.Named(text))
		}
		if isCommand == (res.Reply == "" && res.Submit == nil) || res.Refusal != nil && res.Submit != nil {
			t.Fatalf("%q gives %+v", text, res)
		}
		if !isCommand {
			return
		}
		if padded, _ := handle("\u00a0\t"+text+" \r\n", "/!"); padded.Reply != res.Reply || fmt.Sprint(padded.Submit) != fmt.Sprint(res.Submit) {
			t.Fatalf("%q gives %+v, and with space around it %+v", text, res, padded)
		}
		want := map[string]string{"steer": args, "échos": "<" + args + ">"}[name]
		if (res.Submit != nil) != (want != "") || want != "" && (res.Submit.Text != want || res.Submit.ID != "id") {
			t.Fatalf("%q submits %+v, want %q", text, res.Submit, want)
		}

		c, words := &call{args: args}, strings.Fields(args)
		confirms := len(words) > 0 && strings.EqualFold(words[len(words)-1], "confirm")
		if c.confirmed() != confirms || !strings.HasPrefix(args, c.args) || (len(strings.Fields(c.args)) < len(words)) != confirms {
			t.Fatalf("%q leaves the arguments %q", text, c.args)
		}
	})
}

// FuzzBudget checks that a budget is what was typed, and is never removed by mistake.
func FuzzBudget(f *testing.F) {
	for _, seed := range []string{"200k cost=5", "$0.25 1,500 tokens", "tokens=1.5m", "off", "0", "200 000", "1,5k", "nan", "-0", "0x1kp0", "1e999", "cost=1e-999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, ok := parseBudget(text)
		if !ok || len(text) > 300 { // a longer number may round to zero
			return
		}
		if b.Tokens < 0 || math.Signbit(b.Cost) || !(b.Cost < math.Inf(1)) {
			t.Fatalf("%q gives %+v", text, b)
		}
		typed, set := 0, 0
		for word := range strings.FieldsSeq(text) {
			if amount, _, _ := strings.Cut(strings.TrimLeftFunc(word, unicode.IsLetter), "e"); strings.ContainsAny(amount, "123456789") {
				typed++
			}
		}
		for _, limit := range []float64{float64(b.Tokens), b.Cost} {
			if limit > 0 {
				set++
			}
		}
		if typed != set {
			t.Fatalf("%q has %d amounts, and gives %+v", text, typed, b)
		}
		if again, ok := parseBudget(fmt.Sprint(b.Tokens, " $", strconv.FormatFloat(b.Cost, 'f', -1, 64))); !ok || again != b {
			t.Fatalf("%q gives %+v, which reads back as %+v", text, b, again)
		}
	})
}
