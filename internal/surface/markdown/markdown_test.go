package markdown_test

import (
	"testing"

	"github.com/belay/belay/chat/markup"
)

func TestPathsAndSumsKeepTheirCharacters(t *testing.T) {
	for _, text := range []string{
		"see pkg/__init__.py", "__init__.py and __main__", "2*3*4", "(a+b)*(c+d)*e", "x**2 + y**2", "a_b_c", "_private_.py",
		"src/*.go and lib/*.go", "all *.go but test_*.go", "src/**/a and lib/**/b", "self._a_ or lib/_b_/c", "5~10 or 20~30",
		"HEAD~1..HEAD~2", `C:\Users\_kim\.config`,
	} {
		if got := markup.Split(text, markup.Dialect{}); len(got) != 1 || got[0] != text {
			t.Errorf("%q shows as %q", text, got)
		}
	}
}

func TestEmphasisIsStillEmphasis(t *testing.T) {
	const text = "*a*, **b**. _c_ __Two words__ ~~d~~ (*e*) **src/** ***f***, **2*3**"
	const want = "a, b. c Two words d (e) src/ f, 2*3"
	if got := markup.Split(text, markup.Dialect{}); got[0] != want {
		t.Errorf("it shows as %q", got)
	}
}
