package index

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/test/rig/harness"
)

// openEmpty returns a database with no sessions.
func openEmpty(t testing.TB) *database {
	d := &database{}
	harness.Must(t, d.open())
	t.Cleanup(d.close)
	return d
}

// finds asks both FTS5, as for a finished turn, and the matcher for running ones, which must agree.
func finds(t *testing.T, d *database, source, query string) bool {
	t.Helper()
	phrases := parseQuery(query)
	if len(phrases) == 0 {
		return false
	}
	inDraft := true
	var quoted []string
	for _, p := range phrases {
		quoted = append(quoted, p.quoted())
		inDraft = inDraft && len(parseText(source).find(p)) > 0
	}
	var stored bool
	harness.Must(t, d.read(func() {
		d.exec(`BEGIN`)
		d.putPassages([]passage{{id: 1, text: source}})
		stored = d.get(`SELECT rowid FROM terms WHERE terms MATCH ?`, args{strings.Join(quoted, " AND ")}, new(int))
		d.exec(`ROLLBACK`)
	}))
	if stored != inDraft {
		t.Errorf("%q in %q: FTS5 says %t, and the matcher %t", query, source, stored, inDraft)
	}
	return stored
}

func TestWhatIsFound(t *testing.T) {
	d := openEmpty(t)
	for _, c := range []struct {
		text      string
		found, no []string
	}{
		{"Le café de l'Île", []string{"cafe", "CAFÉ", "cafe\u0301", "ile de", "l'ile"}, []string{"caf", "cafe the"}},
		{"cafe\u0301 Straße Łódź İstanbul", []string{"café", "STRASSE", "lodz", "istanbul"}, nil},
		{"ΟΔΌΣ Ёлка ｆｕｌｌ", []string{"οδος", "елка", "full"}, nil},
		{
			"call parseRetryAfter(h)",
			[]string{"parseRetryAfter", "PARSERETRYAFTER", "retry", "RetryAfter", "retryafter", "parse_retry_after"},
			[]string{"afterretry", "parseAfter", "etry"},
		},
		{
			"parse_retry_after HTTPServer sha256",
			[]string{"retry_after", "retry", "http", "server", "256"},
			[]string{"after_retry"},
		},
		{"edit src/api/userHandler.go", []string{"src/api", "userhandler.go", "handler.go", "api/user"}, []string{"api/src"}},
		{"请修复数据库连接的问题", []string{"数据库", "库", "连接 修复"}, []string{"库据", "数库"}},
		{"サーバーを再起動してparseJSONを直す", []string{"サーバー", "ｻｰﾊﾞｰ", "再起動", "json"}, []string{"サーハー"}},
		{"데이터베이스를 고쳐 주세요", []string{"데이터베이스", "고쳐"}, []string{"스이"}},
		{"แก้ไขฐานข้อมูล किताब", []string{"ฐานข้อมูล", "किताब"}, []string{"कताब"}},
		{"shipped 🚀✔️", []string{"🚀", "✔"}, []string{"🎉"}},
		{
			`git push --force; cats AND "dogs"`,
			[]string{"--force", `"dogs`, "cats*", "cats AND", "^git", "-git", "(push)"},
			[]string{"cats OR birds", "cat*", "NEAR(git push)", "cats NOT birds", "words:git", `"`, "*", "§split", "%", "\x00"},
		},
	} {
		for _, query := range slices.Concat(c.found, c.no) {
			if want := slices.Contains(c.found, query); finds(t, d, c.text, query) != want {
				t.Errorf("%q in %q: want %t", query, c.text, want)
			}
		}
	}
}

func TestASnippetShowsTheMostWords(t *testing.T) {
	filler := strings.Repeat("and so on ", 50)
	source := "retry " + filler + "the Retry\n\tloop needs a bäckoff " + filler
	line, marked := parseText(source).snippet(parseQuery("backoff retry"))
	if !regexp.MustCompile(`^…(\w+ )+the Retry loop needs a bäckoff( (and|so|on))+…$`).MatchString(line) ||
		!slices.Equal(marked, []string{"Retry", "bäckoff"}) || len(line) > snippetBytes+20 {
		t.Errorf("the snippet is %q, with %q", line, marked)
	}
}

func TestPassagesOverlapAndSplitNoCharacter(t *testing.T) {
	for _, unit := range []string{"some words ", "数据", "x"} {
		var long turn
		long.add(strings.Repeat(unit, (passageBytes-5)/len(unit)) + " across.the.cut " + strings.Repeat(unit, 200))
		pieces := []string{long.cut[0].text, string(long.draft)}
		holds := func(piece string) bool { return len(parseText(piece).find(parseQuery("across.the.cut")...)) > 0 }
		if !slices.ContainsFunc(pieces, holds) || !utf8.ValidString(pieces[0]) || !utf8.ValidString(pieces[1]) {
			t.Errorf("among %q, the phrase or a character is cut", unit)
		}
	}
}

// FuzzSearch holds that any text finds itself, and that no query is syntax to FTS5.
func FuzzSearch(f *testing.F) {
	f.Add("parseHTTP2 ½ ﷺ a\u0301\u0301 ｰﾞ", `"a" OR (b* NEAR/2 {c}:^`)
	f.Add("\xff\x00\u0301 ǅa ＂", "\u0301 ＂ \\")
	d := openEmpty(f)
	f.Fuzz(func(t *testing.T, source, query string) {
		if len(parseQuery(source+" "+query)) > maxPhrases {
			return
		}
		finds(t, d, source, query)
		if len(parseQuery(source)) > 0 && !finds(t, d, source, source) {
			t.Errorf("%q does not find itself", source)
		}
		parseText(source).snippet(parseQuery(source))
	})
}
