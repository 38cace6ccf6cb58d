package acp

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/lazy"
)

var (
	pathKey   = lazy.Regexp(`(?i)(paths?|^files?|^file_?names?|_file|^dir|^directory)$`)
	moveKey   = lazy.Regexp(`(?i)^(source|src|from|destination|dest|dst|to|target)$`)
	patchFile = lazy.Regexp(`(?m)^[ \t]*\*\*\* (?:Add File|Update File|Delete File|Move to):(.+)$`)
)

// findPaths adds the paths in a call's input, whose shape is each agent's own.
func (c *toolCall) findPaths(key string, value any) {
	switch v := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if key == "changes" && strings.ContainsAny(name, `/\.`) {
				c.addPath(name)
			}
			c.findPaths(name, v[name])
		}
	case []any:
		for _, item := range v {
			c.findPaths(key, item)
		}
	case string:
		if pathKey().MatchString(key) ||
			moveKey().MatchString(key) && slices.Contains([]string{"move", "edit", "delete"}, c.Kind) {
			c.addPath(v)
		} else if strings.Contains(v, "*** Begin Patch") {
			for _, m := range patchFile().FindAllStringSubmatch(v, -1) {
				c.addPath(strings.TrimSpace(m[1]))
			}
		}
	}
}

var (
	systemShell = lazy.Regexp(`^(/bin/|/usr/bin/)?(sh|bash|zsh)$`)
	plainWord   = lazy.Regexp(`^[\w@%+:,./-]+$`)
)

// commandIn returns the shell text in a call's input, or nothing. It never
// guesses from a title, because rules match on the result.
func commandIn(input any) string {
	args, _ := input.(map[string]any)
	command := args["command"]
	if command == nil {
		command = args["cmd"]
	}
	rest, _ := args["args"].([]any)
	argv, _ := command.([]any)
	if text, ok := command.(string); ok {
		if len(rest) == 0 {
			return text
		}
		argv = []any{text}
	}
	var words []string
	for _, arg := range slices.Concat(argv, rest) {
		word, ok := arg.(string)
		if !ok {
			return ""
		}
		words = append(words, word)
	}
	if len(words) == 3 && systemShell().MatchString(words[0]) && (words[1] == "-c" || words[1] == "-lc") {
		return words[2]
	}
	for i, word := range words {
		if !plainWord().MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// commandsIn returns a list of commands as one script, or nothing. Each runs in a
// shell of its own, so none may be able to swallow the next, as an open quote would.
func commandsIn(input string) string {
	var args struct{ Commands []any }
	decodeLeniently([]byte(input), &args)
	var lines []string
	for _, item := range args.Commands {
		line, isText := item.(string)
		if !isText {
			line = commandIn(item)
		}
		if line == "" || len(args.Commands) > 1 && !endsWithItsLine(line) {
			return ""
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// endsWithItsLine reports whether a shell would take the line after command as a new statement.
func endsWithItsLine(command string) bool {
	script, err := syntax.NewParser().Parse(strings.NewReader(command+"\n:"), "")
	if err != nil || len(script.Stmts) == 0 {
		return false
	}
	return int(script.Stmts[len(script.Stmts)-1].Pos().Offset()) == len(command)+1
}
