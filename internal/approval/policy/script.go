package policy

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/lazy"
)

// Bounds on the work that one request can cause. Past one, a script is opaque.
const (
	maxScriptBytes = 256 << 10
	maxCalls       = 1024
	// The parser recurses at each bracket, and Go cannot recover from a full stack.
	maxBrackets = 8192
	maxDepth    = 8
)

// script is what can be told about shell text without running it.
type script struct {
	// line holds the simple commands as written.
	line [][]word
	// calls adds whatever those may run in turn, through sudo, sh -c and so on.
	calls [][]word
	// words holds every word, targets of redirections included.
	words []word
	// readings holds the paths that those may be.
	readings []reading
	// plain is set if the text is only literal commands in lists and pipes.
	plain bool
	// opaque is set if it may run commands that calls does not hold.
	opaque bool
	// inline is set if it gives a program in another language to an interpreter.
	inline bool
	// unread is set if it could not be parsed.
	unread bool

	home   string
	parsed int
}

func readScript(text, home string) *script {
	s := &script{plain: true, home: home}
	if text != "" {
		s.read(text, 0)
		s.findReadings()
	}
	return s
}

// odd characters split words differently in the parser and in real shells.
func odd(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// splice finds a backslash and newline inside a word, or after a # on its line.
// Real shells join $ and ( across the first, and end a comment at the second.
// The parser does neither.
var splice = lazy.Regexp(`[^ \t]\\\n|#.*\\\n`)

func parse(text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
}

func (s *script) read(text string, depth int) {
	var file *syntax.File
	brackets := strings.Count(text, "(") + strings.Count(text, "{") + strings.Count(text, "[")
	s.parsed += len(text)
	if s.parsed <= maxScriptBytes && brackets <= maxBrackets && depth <= maxDepth {
		if parsed, err := parse(text); err == nil {
			file = parsed
		}
	}
	unread := file == nil || strings.ContainsFunc(text, odd)
	if unread || splice().MatchString(text) {
		s.opaque = true
		s.plain = s.plain && depth > 0
		s.unread = s.unread || unread && depth == 0
		// The rough words still show whether a protected path is named.
		for _, field := range strings.Fields(text[:min(len(text), maxScriptBytes)]) {
			s.words = append(s.words, word{text: strings.Trim(field, `"'<>;&|()`)})
		}
	}
	if file == nil {
		return
	}
	programs := map[*syntax.Word]bool{}
	data := map[*syntax.Word]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		if depth == 0 && !plainNode(node) {
			s.plain = false
		}
		switch node := node.(type) {
		case *syntax.Stmt:
			for _, body := range copiedText(node) {
				data[body] = true
			}
		case *syntax.Word:
			w := readWord(node, s.home)
			w.data = data[node]
			w.program = programs[node]
			s.words = append(s.words, w)
			s.plain = s.plain && (depth > 0 || !w.expands)
		case *syntax.DeclClause:
			s.calls = append(s.calls, []word{{text: node.Variant.Value}, {unknown: true}})
		case *syntax.CallExpr:
			if len(node.Args) == 0 {
				break
			}
			programs[node.Args[0]] = true
			call := make([]word, len(node.Args))
			for i, arg := range node.Args {
				call[i] = readWord(arg, s.home)
			}
			if depth == 0 {
				s.line = append(s.line, call)
			}
			s.follow(call, depth)
		}
		return true
	})
}

// copiedText returns the here-documents that a statement only writes out.
func copiedText(stmt *syntax.Stmt) (bodies []*syntax.Word) {
	call, _ := stmt.Cmd.(*syntax.CallExpr)
	if call == nil || len(call.Args) == 0 || call.Args[0].Lit() != "cat" {
		return nil
	}
	toFile := false
	for _, r := range stmt.Redirs {
		toFile = toFile || r.N == nil && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut)
		if r.Hdoc != nil {
			bodies = append(bodies, r.Hdoc)
		}
	}
	if !toFile {
		return nil
	}
	return bodies
}

var descriptor = lazy.Regexp(`^[0-2]$`)

// plainNode lists what is known to be harmless, so that new syntax is not.
func plainNode(node syntax.Node) bool {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.CallExpr, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		return true
	case *syntax.Stmt:
		return !node.Background && !node.Coprocess
	case *syntax.Redirect: // 2>&1
		return node.Op == syntax.DplOut && descriptor().MatchString(node.Word.Lit()) &&
			(node.N == nil || descriptor().MatchString(node.N.Value))
	}
	return false
}

var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh"}

// wrappers run another command, which follows their options and this many operands.
var wrappers = map[string]int{
	"env": 0, "sudo": 0, "doas": 0, "pkexec": 0, "command": 0, "builtin": 0, "exec": 0, "nohup": 0, "nice": 0,
	"ionice": 0, "time": 0, "setsid": 0, "stdbuf": 0, "xargs": 0, "watch": 0, "busybox": 0, "strace": 0,
	"unshare": 0, "nsenter": 0, "caffeinate": 0, "parallel": 0, "trap": 0, "npx": 0, "bunx": 0, "uvx": 0,
	"timeout": 1, "flock": 1, "chroot": 1, "taskset": 1, "chrt": 1, "su": 1, "runuser": 1, "ssh": 1,
}

// launchers are wrappers only after this subcommand.
var launchers = map[string]string{
	"uv": "run", "poetry": "run", "pipenv": "run", "pdm": "run", "hatch": "run", "pixi": "run",
	"conda": "run", "mamba": "run", "micromamba": "run",
	"bundle": "exec", "npm": "exec", "pnpm": "exec", "yarn": "exec", "mise": "exec", "direnv": "exec",
}

func programName(text string) string {
	return strings.TrimSuffix(strings.ToLower(path.Base(text)), ".exe")
}

// follow records a call and every call that it may make.
func (s *script) follow(call []word, depth int) {
	if len(s.calls) >= maxCalls || depth > maxDepth {
		s.opaque = true
		return
	}
	s.calls = append(s.calls, call)
	name := programName(call[0].text)
	args := call[1:]
	switch operands, wraps := wrappers[name]; {
	case wraps:
		s.unwrap(args, operands, depth+1)
		if name == "xargs" || name == "parallel" { // These add arguments of their own.
			s.unwrap(append(slices.Clone(args), word{unknown: true}), operands, depth+1)
		}
	case launchers[name] != "":
		if i := slices.IndexFunc(args, func(arg word) bool { return arg.text == launchers[name] }); i >= 0 {
			s.inline = s.inline || slices.ContainsFunc(args[i+1:], isStandardInput)
			s.unwrap(args[i+1:], 1, depth+1)
		}
	case hidesCode(name, args):
		s.inline = true
	case name == "alias" && len(args) > 0:
		s.opaque = true
	case name == "source" || call[0].text == ".":
		s.opaque = s.opaque || len(args) > 0 && (args[0].unknown || isStandardInput(args[0]))
	case name == "eval":
		s.evaluate(args, depth+1)
	case name == "find":
		for i, arg := range args {
			if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg.text) && i+1 < len(args) {
				s.follow(args[i+1:], depth+1)
			}
		}
	case slices.Contains(shells, name):
		inline := false
		file := false
		for i, arg := range args {
			switch {
			case arg.option():
				inline = inline || arg.text[1] != '-' && strings.Contains(arg.text, "c")
				s.opaque = s.opaque || arg.text == "-s"
			case inline:
				s.evaluate(args[i:i+1], depth+1)
			case i > 0 && args[i-1].option() && strings.HasSuffix(strings.ToLower(args[i-1].text), "o"): // -o pipefail
			default:
				s.opaque = s.opaque || !file && arg.unknown // it may be -c
				file = file || !isStandardInput(arg) && !arg.unknown
			}
		}
		// With neither, it runs whatever comes on standard input.
		s.opaque = s.opaque || !inline && !file
	}
}

// unwrap follows each word at which a wrapper's command may begin. A word
// after an option may be that option's value or the command, so it is both.
func (s *script) unwrap(args []word, operands, depth int) {
	for i, arg := range args {
		if len(s.calls) >= maxCalls || depth > maxDepth {
			s.opaque = true
			return
		}
		if arg.option() && (arg.unknown || strings.ContainsAny(arg.text, " \t\n;")) { // su -c"rm x"
			s.opaque = true
		}
		if arg.option() || arg.text == "-" || assignment().MatchString(arg.text) {
			continue
		}
		if strings.ContainsAny(arg.text, " \t\n;") { // su -c "rm x"
			s.evaluate(args[i:i+1], depth)
		}
		s.follow(args[i:], depth)
		if i == 0 || !args[i-1].option() || args[i-1].text == "--" {
			operands--
			if operands < 0 {
				return
			}
		}
	}
}

var assignment = lazy.Regexp(`^\w+=`)

// evaluate reads words that a shell will read again as a script.
func (s *script) evaluate(args []word, depth int) {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = arg.text
		s.opaque = s.opaque || arg.unknown
	}
	s.read(strings.Join(texts, " "), depth)
}
