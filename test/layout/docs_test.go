package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

var (
	codeBlock  = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlugs = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	harness.Must(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) (names []string) {
	for _, m := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		name := notInSlugs.ReplaceAllString(strings.ToLower(m[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestEveryPageIsLinkedAndEveryLinkLeadsSomewhere(t *testing.T) {
	top, err := filepath.Glob("../../*.md")
	harness.Must(t, err)
	manual, err := filepath.Glob("../../docs/*.md")
	harness.Must(t, err)
	linked := map[string]bool{}
	for _, page := range slices.Concat(top, manual) {
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
				linked[target] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, m[1], err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", page, m[1])
			}
		}
	}
	for _, page := range manual {
		if !linked[page] {
			t.Errorf("nothing links to %s", page)
		}
	}
}
