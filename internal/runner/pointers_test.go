package runner

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatAReplyPointsTo(t *testing.T) {
	for text, want := range map[string][]pointer{
		"![a](out/a%20b.png) ![b](file:///w/b.bin)": {{path: "out/a b.png", embedded: true}, {path: "/w/b.bin", embedded: true}},
		"[a](sandbox:/w/a.PDF), [b](notes.md)":      {{path: "/w/a.PDF"}, {path: "notes.md", onlyIfNew: true}},
		"| a |\n|-|\n| ![x][1] |\n\n[1]: <c d.png>": {{path: "c d.png", embedded: true}},

		"[a](main.go) [b](docs/a.md:12) [c](a.md#L3) [d]()":           nil,
		"![a](https://a.example/a.png) ![b](//a/b.png) ![c](data:,a)": nil,
		"`![a](a.png)`\n\n```\n![b](b.png)\n```":                      nil,
	} {
		var reply replyTail
		for _, piece := range strings.Split(text, "") {
			reply.add("m", piece)
		}
		if got := reply.pointers(); !slices.Equal(got, want) {
			t.Errorf("%q points to %+v, want %+v", text, got, want)
		}
	}
}

func TestOnlyTheEndOfALongReplyIsKept(t *testing.T) {
	var reply replyTail
	for i := range 4000 {
		reply.add(string(rune(i/1000)), strings.Repeat("word ", 200))
		if size := len(slices.Concat(reply.messages...)); size != reply.size || size > 4*keptReply {
			t.Fatalf("%d bytes are kept, and counted as %d", size, reply.size)
		}
	}
	reply.add("last", "![a](a.png)")
	if got := reply.pointers(); len(got) != 1 {
		t.Errorf("it points to %+v", got)
	}
}
