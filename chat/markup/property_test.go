package markup_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/discord"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/internal/edges/telegram"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
)

// A platform is a dialect with its fake's parser, which refuses a piece that is malformed or notifies anyone.
type platform struct {
	name    string
	dialect markup.Dialect
	read    func(string) (string, error)
}

var platforms = []platform{
	{"plain", markup.Dialect{Limit: 4000, Length: utf8.RuneCountInString}, func(s string) (string, error) { return s, nil }},
	{"slack", slack.Dialect, fakeslack.Read},
	{"telegram", telegram.Dialect, faketelegram.Read},
	{"discord", discord.Dialect, fakediscord.Read},
}

// show splits markdown, and returns what a reader sees of each piece.
func (p platform) show(markdown string) (seen []string, _ error) {
	for _, piece := range markup.Split(markdown, p.dialect) {
		text, err := p.read(piece)
		if n := p.dialect.Length(piece); n > p.dialect.Limit || strings.TrimSpace(piece) == "" || !utf8.ValidString(piece) {
			err = errors.Join(err, fmt.Errorf("it is blank, not UTF-8, or too long at %d", n))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: piece %q: %w", p.name, piece, err)
		}
		seen = append(seen, text)
	}
	return seen, nil
}

var (
	// clusters are single characters of several code points.
	clusters = []string{"👨‍👩‍👧‍👦", "🇯🇵", "👍🏽", "e\u0301", "각"}
	words    = append([]string{"a", "word", "snake_case", "日本語の文章", "𠮷", "한국어", "x1"}, clusters...)
	// awkward is markup or a mention somewhere.
	awkward = []string{
		"*", "**", "_", "__init__", "~~", "`", "``", "```", "||", "\\", "<", ">", "&", "&amp;", "</b>", "<pre>", "[a](b)", "]", "# ", "- ", "1. ", "> ", "-# ", ":smile:",
		"@everyone", "@here", "@ada", "<@U1>", "<@123>", "<!channel>", "<!subteam^S1>", "https://example.com/a_b_", " ", "\n", "\n\n", "\t",
	}
)

// A writer makes Markdown, and the text that it should show.
type writer struct {
	*rand.Rand
	markdown, shown strings.Builder
}

func newWriter(seed int) *writer { return &writer{Rand: rand.New(rand.NewPCG(uint64(seed), 6))} }

func (w *writer) pick(from []string) string { return from[w.IntN(len(from))] }

func (w *writer) add(markdown, shown string) {
	w.markdown.WriteString(markdown)
	w.shown.WriteString(shown)
}

func (w *writer) untrusted(n int) string {
	var b strings.Builder
	for range n {
		b.WriteString(w.pick([][]string{words, awkward}[w.IntN(2)]))
	}
	return b.String()
}

func (w *writer) inlines(n int) {
	for range n {
		switch word := w.pick(words); w.IntN(12) {
		case 0:
			style := w.pick([]string{"*", "**", "***", "~~"})
			w.add(style+"a "+word+" z"+style, "a"+word+"z")
		case 1:
			text := strings.ReplaceAll(w.untrusted(3), "\n", "")
			w.add(markup.Code(text), text)
		case 2:
			text := w.untrusted(3)
			w.add(markup.Literal(text), text)
		case 3:
			text := w.untrusted(2)
			w.add("**a"+markup.Literal(text)+"z *b* y**", "a"+text+"zby")
		case 4:
			w.add("[@"+word+"](tg://user?id=1)", "@"+word+"(tg://user?id=1)")
		case 5:
			w.add("["+word+"](https://example.com/a_b?c&d)", word)
		default:
			w.add(word, word)
		}
		w.add(" ", "")
	}
}

func (w *writer) block(last bool) {
	switch w.IntN(8) {
	case 0:
		w.add("## a ", "a")
		w.inlines(3)
	case 1:
		for range 1 + w.IntN(30) {
			w.add("- a ", "•a")
			w.inlines(w.IntN(8))
			w.add("\n", "")
		}
	case 2, 3:
		text := w.untrusted(w.IntN(900))
		block := markup.Block("go", text)
		if last { // unclosed
			block = strings.TrimRight(block, "`\n")
		}
		w.add(block, text)
	case 4:
		text := strings.Repeat(w.pick(words), w.IntN(700))
		w.add(text, text)
	default:
		w.add("a ", "a")
		w.inlines(w.IntN(400))
	}
	w.add("\n\n", "")
}

func document(seed int) (markdown, shown string) {
	w := newWriter(seed)
	for left := 1 + w.IntN(7); left > 0; left-- {
		w.block(left == 1)
	}
	return w.markdown.String(), w.shown.String()
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), "") }

func firstDifference(want, got string) string {
	i := 0
	for i < min(len(want), len(got)) && want[i] == got[i] {
		i++
	}
	i = max(i-20, 0)
	return fmt.Sprintf("want …%.60q, got …%.60q", want[i:], got[i:])
}

func TestPiecesFitParseAloneAndLoseNothing(t *testing.T) {
	for seed := range 40 {
		markdown, shown := document(seed)
		for _, p := range platforms {
			if seed%2 == 1 {
				p.dialect.Limit = 300 + seed
			}
			seen, err := p.show(markdown)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			got := strings.ReplaceAll(squeeze(strings.Join(seen, "")), "(https://example.com/a_b?c&d)", "")
			if want := squeeze(shown); got != want {
				t.Fatalf("seed %d: %s: %s", seed, p.name, firstDifference(want, got))
			}
			for _, cluster := range clusters {
				if strings.Count(strings.Join(seen, "\n"), cluster) != strings.Count(got, cluster) {
					t.Fatalf("seed %d: %s: %s was split", seed, p.name, cluster)
				}
			}
		}
	}
}

func TestEarlierPiecesStayAsTextGrows(t *testing.T) {
	compared := 0
	for seed := range 12 {
		markdown, _ := document(seed)
		for _, p := range platforms {
			p.dialect.Limit /= 2
			final, w := markup.Split(markdown, p.dialect), newWriter(seed)
			for range 5 {
				n := w.IntN(len(markdown))
				early := markup.Split(markdown[:n], p.dialect)
				early = early[:max(len(early)-2, 0)]
				if compared += len(early); len(early) > len(final) || !slices.Equal(early, final[:len(early)]) {
					t.Fatalf("seed %d: %s: a piece changed after byte %d", seed, p.name, n)
				}
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d pieces were compared", compared)
	}
}

func TestUntrustedTextShowsExactly(t *testing.T) {
	for seed := range 500 {
		text := "a" + newWriter(seed).untrusted(12) + "z"
		if seed%2 == 1 {
			text = strings.TrimSpace(text[1 : len(text)-1])
		}
		for _, p := range platforms {
			for _, markdown := range []string{markup.Literal(text), markup.Code(text), markup.Block("", text)} {
				if seen, err := p.show(markdown); err != nil || !slices.Equal(seen, []string{text}) {
					t.Fatalf("%s: %q shows as %q: %v", p.name, text, seen, err)
				}
			}
		}
	}
}

func TestAnyMarkdownIsSafe(t *testing.T) {
	for seed := range 150 {
		safeEverywhere(t, newWriter(seed).untrusted(120))
	}
}

func TestTablesKeepEveryCell(t *testing.T) {
	for _, width := range []int{1, 80} {
		markdown := "| key | 名前 |\n|-|-|\n"
		for i := range 300 {
			markdown += fmt.Sprintf("| **k%d.** | @a <b> %s |\n", i, strings.Repeat("字", width))
		}
		for _, p := range platforms {
			seen, err := p.show(markdown)
			all := strings.Join(seen, "\n")
			if err != nil || strings.Count(all, "@a <b> "+strings.Repeat("字", width)) != 300 || !strings.Contains(all, "k299.") || !strings.Contains(all, "名前") {
				t.Errorf("%s, width %d: %v: %.200s", p.name, width, err, all)
			}
		}
	}
}

func safeEverywhere(t *testing.T, markdown string) {
	for _, p := range platforms {
		p.dialect.Limit = 200
		if _, err := p.show(markdown); err != nil {
			t.Fatalf("%q: %v", markdown, err)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("# a\n- **b** `c` [d](https://e.example)\n> f\n\n|g|h|\n|-|-|\n|i|\n\n```j\nk")
	f.Add(strings.Join(awkward, "") + strings.Join(words, ""))
	f.Fuzz(safeEverywhere)
}

func BenchmarkSplit(b *testing.B) {
	for _, size := range []int{10_000, 1_000_000} {
		markdown, _ := document(2)
		markdown = strings.Repeat(markdown+"\n", size/len(markdown)+1)[:size]
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				markup.Split(markdown, telegram.Dialect)
			}
		})
	}
}
