package fakediscord

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	block = regexp.MustCompile("(?s)^```[\\w+#.-]*\n(.*?)\n```(?:\n|$)")
	// prefix matches what Discord takes from the start of a line: a quotation, a heading or a list's marker.
	prefix = regexp.MustCompile(`^(?:> )?(?:\s*(?:#{1,3}|-#|[-+]|\d+\.) )?`)
	// element matches one piece of a line. Its one group is what shows.
	element = regexp.MustCompile(`^(?:\\([^\w\s]|_)|` + "``(.+?)``|`([^`]+)`" + `|<((?:https?://|mailto:)[^\s>]*)>|\[((?:\\.|[^\\\]])+)\]\(<[^\s>]+>\)|(\*{1,3}|~~)|([^\\*_~|<\[` + "`" + `]+))`)
)

// Read returns what a reader sees of a message in Discord's Markdown. It fails
// where Discord would refuse the message. It is stricter in one way: a marker
// that is neither escaped nor paired fails too, since how it shows is unspecified.
func Read(text string) (string, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("the message is empty")
	case !utf8.ValidString(text) || utf8.RuneCountInString(text) > 2000:
		return "", errors.New("content must be 2000 or fewer in length")
	}
	var lines []string
	for text != "" {
		if code := block.FindStringSubmatch(text); code != nil && !strings.Contains(code[1], "```") {
			lines, text = append(lines, code[1]), text[len(code[0]):]
			continue
		}
		var line string
		line, text, _ = strings.Cut(text, "\n")
		seen, err := inline(line[len(prefix.FindString(line)):])
		if err != nil {
			return "", err
		}
		lines = append(lines, seen)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\u200b", ""), nil
}

func inline(line string) (string, error) {
	const label, marker = 5, 6 // groups of element
	var b strings.Builder
	open := map[string]bool{}
	for rest := line; rest != ""; {
		e := element.FindStringSubmatch(rest)
		if e == nil {
			return "", fmt.Errorf("a marker is not escaped at %.20q", rest)
		}
		rest = rest[len(e[0]):]
		switch {
		case e[marker] != "" && open[e[marker]]:
			delete(open, e[marker])
		case e[marker] != "":
			open[e[marker]] = true
		case e[label] != "":
			// In a label a backslash shows, and emphasis still works.
			if strings.ContainsAny(e[label], "*`~|") || strings.Count(e[label], "_") > 1 {
				return "", fmt.Errorf("the label %q holds markup", e[label])
			}
			b.WriteString(e[label])
		default:
			b.WriteString(strings.Join(e[1:], ""))
		}
	}
	if len(open) > 0 {
		return "", fmt.Errorf("a style is left open in %q", line)
	}
	return b.String(), nil
}
