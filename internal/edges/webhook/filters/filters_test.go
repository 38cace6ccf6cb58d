package filters

import (
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/edges/webhook/payloads"
)

func read(t *testing.T, source string) (Filter, error) {
	t.Helper()
	var doc map[string]any
	if err := toml.Unmarshal([]byte("f = "+source), &doc); err != nil {
		t.Fatal(err)
	}
	return Parse("f", doc["f"])
}

func TestFilters(t *testing.T) {
	p, err := payloads.Decode([]byte(`{"s":"hello","nfd":"cafe\u0301","nfc":"caf\u00e9","pad":" x ","n":42,"ok":false,"nil":null,"l":[{"k":"bug"},{"k":"ui"}],"o":{"key":1}}`), "", 8)
	if err != nil {
		t.Fatal(err)
	}
	const yes, no = `{field="n",equals=42}`, `{field="n",equals=4}`
	for source, want := range map[string]bool{
		yes: true, no: false, `[]`: true, `{field="n",equals="42"}`: true, `{field="ok",equals=false}`: true, `{field="pad",equals="x"}`: false,
		`{field="gone",equals=""}`: false, `{field="ok",equals=""}`: false, `{field="gone",not_equals="x"}`: true,
		`{field="nfd",equals="café",contains="é",regex='é$'}`: true, `{field="nfc",in=["cafe\u0301"]}`: true,
		`{field="s",in=["a","hello"]}`: true, `{field="s",in=[]}`: false,
		`{field="s",contains="ell"}`: true, `{field="l.*.k",contains="bug"}`: true, `{field="l.*.k",contains="bu"}`: false, `{field="o",contains="key"}`: true,
		`{field="s",regex='l+o$'}`: true, `{field="gone",regex=''}`: false, `{field="s",regex='^h',contains="z"}`: false,
		`{field="ok",exists=true}`: true, `{field="nil",exists=true}`: false, `{field="gone",exists=false}`: true, `{field="s",missing=true}`: false,
		"[" + yes + "," + no + "]": false, "{any=[" + no + "," + yes + "]}": true, "{all=[" + yes + ",{not=" + no + "}]}": true, "{not=" + yes + "}": false,
	} {
		f, err := read(t, source)
		if err != nil {
			t.Fatal(err)
		}
		if unmet := f(p); (unmet == "") != want {
			t.Errorf("%s: unmet is %q", source, unmet)
		}
	}
}

func TestMalformedFiltersAreErrors(t *testing.T) {
	for source, want := range map[string]string{
		`"x"`: "f is not a filter", `{not={field="a",equal=1}}`: "f.not.equal is an unknown key", `[{equals=1}]`: "f[1].equals needs a field",
		`{field="a"}`: "no test", `{field="a",regex='('}`: "not valid", `{any=[]}`: "one or more", `{any=[1]}`: "f.any[1]",
		`{field="a",in="b"}`: "a list", `{field="a[0]",exists=true}`: "not a path", `{field="a",exists="yes"}`: "true or false",
	} {
		if _, err := read(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", source, err, want)
		}
	}
}
