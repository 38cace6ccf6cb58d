package policy

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/lazy"
)

// word is a shell word with its quotes removed.
type word struct {
	text string
	// expands is set if the shell changes the word in any way.
	expands bool
	// unknown is set if text does not show what the word becomes.
	unknown bool
	glob    bool
	// substitutes is set if part of it comes from a variable, a command or an escape.
	substitutes bool
	// data is set on text that is only written to a file.
	data bool
	// program is set on the first word of a command.
	program bool
}

func (w word) option() bool { return len(w.text) > 1 && w.text[0] == '-' }

// hidden reports whether it cannot even be told which folder the word names. A glob
// in its last part alone leaves that plain, unless it could match "..".
func (w word) hidden() bool {
	if w.substitutes || !w.glob {
		return w.unknown
	}
	folder, last := path.Split(w.text)
	return globbing().MatchString(folder) || strings.Contains(w.text, "{") ||
		strings.HasPrefix(last, ".") || strings.HasPrefix(last, "[")
}

var globbing = lazy.Regexp(`(?s)[*?]|\[.*\]|\{.*(,|\.\.).*\}`)

func readWord(node *syntax.Word, home string) word {
	var w word
	var text, bare strings.Builder // bare holds only what is neither quoted nor escaped.
	var add func(parts []syntax.WordPart, quoted bool)
	add = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				for i, v := 0, part.Value; i < len(v); i++ {
					if v[i] == '\\' && i+1 < len(v) && (!quoted || strings.IndexByte("$`\"\\", v[i+1]) >= 0) {
						i++
					} else if !quoted {
						bare.WriteByte(v[i])
					}
					text.WriteByte(v[i])
				}
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
				w.expands = w.expands || part.Dollar
				w.unknown = w.unknown || part.Dollar && strings.Contains(part.Value, `\`)
			case *syntax.DblQuoted:
				w.expands = w.expands || part.Dollar
				add(part.Parts, true)
			default:
				w.unknown = true
				if param, ok := part.(*syntax.ParamExp); ok && param.Param != nil && param.Param.Value == "HOME" {
					text.WriteString(home)
				} else {
					text.WriteString("$_")
				}
			}
		}
	}
	add(node.Parts, false)
	w.text = text.String()
	w.glob = globbing().MatchString(bare.String())
	w.substitutes = w.unknown
	w.unknown = w.unknown || w.glob
	w.expands = w.expands || w.unknown || strings.HasPrefix(bare.String(), "~") || strings.Contains(bare.String(), "=~")
	return w
}

// certainty is how sure it is that a rule applies.
type certainty int

const (
	no certainty = iota
	maybe
	yes
)

// pattern is a rule's command.
type pattern struct {
	words []string
	// more is set by a trailing wildcard.
	more bool
}

// quotedOrSpace matches what a shell takes literally, or else one space of any width.
var quotedOrSpace = lazy.Regexp(`'[^']*'|"(?:\\.|[^"\\])*"|\\.|\p{Zs}`)

// plainSpaces mends a command that was copied from a web page. To a shell a no-break space
// is part of a word, so a rule with one between its words would never match.
func plainSpaces(command string) string {
	return quotedOrSpace().ReplaceAllStringFunc(command, func(match string) string {
		if strings.TrimSpace(match) == "" {
			return " "
		}
		return match
	})
}

func readPattern(text string) (p pattern, ok bool) {
	text, p.more = strings.CutSuffix(strings.TrimSpace(plainSpaces(text)), " *")
	s := readScript(text, "")
	if !s.plain || s.unread || len(s.line) != 1 {
		return p, false
	}
	for _, w := range s.line[0] {
		p.words = append(p.words, w.text)
	}
	return p, true
}

// covers reports whether call is exactly what the pattern says.
func (p pattern) covers(call []word) bool {
	if p.more {
		call = call[:min(len(call), len(p.words))]
	}
	return slices.EqualFunc(p.words, call, func(want string, w word) bool { return want == w.text })
}

// catches reports whether call does what the pattern says, however it is
// spelt: further arguments change nothing, and options may stand anywhere.
func (p pattern) catches(call []word) certainty {
	if call[0].unknown {
		return maybe
	}
	if programName(call[0].text) != programName(p.words[0]) {
		return no
	}
	found := yes
	rest := call[1:]
	for _, want := range p.words[1:] {
		var this certainty
		if strings.HasPrefix(want, "-") {
			this = hasOption(call[1:], want)
		} else {
			this, rest = nextOperand(rest, want)
		}
		if this == no && slices.ContainsFunc(call[1:], func(arg word) bool { return mayHold(arg, want) }) {
			this = maybe
		}
		found = min(found, this)
	}
	return found
}

// mayHold reports whether an option may be, or have in it, a word of a pattern that
// is spelt apart there: -C/etc has -C and /etc, and --forc is short for --force.
func mayHold(arg word, want string) bool {
	if !arg.option() {
		return false
	}
	name, _, _ := strings.Cut(arg.text, "=")
	wantName, _, _ := strings.Cut(want, "=")
	switch {
	case !strings.HasPrefix(want, "-"):
		return strings.Contains(arg.text, want) && slices.Contains(readings(arg.text), want)
	case strings.HasPrefix(want, "--"):
		return len(name) > 2 && strings.HasPrefix(wantName, name) && (name == arg.text || wantName == want)
	}
	flags := shortFlags().FindString(arg.text)
	attached := flags != "" && !shortOptions().MatchString(arg.text)
	return attached && shortOptions().MatchString(want) && strings.Trim(want[1:], flags) == "" ||
		len(want) > 2 && want[:2] == arg.text && !shortOptions().MatchString(want)
}

var shortOptions = lazy.Regexp(`^-[A-Za-z]+$`)

func hasOption(args []word, want string) certainty {
	found := no
	letters := ""
	for _, arg := range args {
		switch {
		case arg.text == want || strings.HasPrefix(arg.text, want+"="):
			return yes
		case arg.unknown:
			found = maybe
		case shortOptions().MatchString(arg.text):
			letters += arg.text[1:]
		}
	}
	// -rf is also -fr and -r -f. Anything longer is taken for a word, like -delete.
	if len(want) <= 4 && shortOptions().MatchString(want) && strings.Trim(want[1:], letters) == "" {
		return yes
	}
	return found
}

// nextOperand looks for want past options and what may be their values.
func nextOperand(args []word, want string) (certainty, []word) {
	found := no
	rest := args
	for i, arg := range args {
		if arg.text == want || strings.Contains(arg.text, "/") && path.Clean(arg.text) == path.Clean(want) {
			return yes, args[i+1:]
		}
		if arg.unknown && found == no {
			found = maybe
			rest = args[i:]
		}
		if !arg.option() && (i == 0 || !args[i-1].option()) {
			break
		}
	}
	return found, rest
}
