package policy

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Nothing says which words of a command are paths, or which options take a value.
// So every way of reading a word as a path is judged, and one that is no path at all
// does no harm: it names a file in the workspace that is not there.

// maxOperands bounds the work that one request can cause. Past it, a script is opaque.
const maxOperands = 4096

var (
	// webAddress leaves out file: addresses, which are paths.
	webAddress = lazy.Regexp(`(?i)\b(https?|ssh|git|wss?)://[^\s"']*`)
	// shortFlags are the letters of -xzf, any of which may take the rest as its value.
	shortFlags = lazy.Regexp(`^-[A-Za-z0-9]{1,16}`)
)

func separates(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("=:,;@|&<>()\"'`", r) }

// readings lists the paths that a word may be or hold: all of it, the value in
// --to=x, of=x or -Cx, each item of a list, each word of a quoted script.
func readings(text string) []string {
	if !strings.Contains(text, "..") { // https: may be a folder's name too
		text = webAddress().ReplaceAllString(text, "")
	}
	all := []string{text}
	if _, value, ok := strings.Cut(text, "="); ok {
		all = append(all, value)
	}
	all = append(all, strings.FieldsFunc(text, separates)...)
	for _, piece := range all {
		for i := 2; i <= len(shortFlags().FindString(piece)); i++ {
			all = append(all, piece[i:])
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(piece string) bool { return piece == "" })
}

// reading is one way to take a word of a script as a path.
type reading struct {
	text string
	word word
}

func (s *script) findReadings() {
	for _, w := range s.words {
		if w.data {
			continue
		}
		for _, text := range readings(w.text) {
			if len(s.readings) == maxOperands {
				s.opaque = true
				return
			}
			s.readings = append(s.readings, reading{text, w})
		}
	}
}

// folderKey names the argument with which agents say where a command is to run.
var folderKey = lazy.Regexp(`(?i)^(cwd|work(ing)?_?dir(ectory)?|dir(ectory|_path)?)$`)

// readTool reads a tool's command, as if it began with a cd to the folder that it is to run in.
func readTool(tool events.Tool, home string) *script {
	s := readScript(tool.Command, home)
	var input map[string]any
	if tool.Command != "" {
		_ = json.Unmarshal([]byte(tool.Input), &input) // any other shape names no folder
	}
	for _, key := range slices.Sorted(maps.Keys(input)) {
		if folder, _ := input[key].(string); folder != "" && folderKey().MatchString(key) {
			target := word{text: folder}
			s.calls = slices.Insert(s.calls, 0, []word{{text: "cd"}, target})
			s.readings = append(s.readings, reading{folder, target})
		}
	}
	return s
}

// Named lists what a tool's command may name, for the caller to resolve and add to
// [Request.Paths] with [Path.Named] set. A relative path starts at the workspace.
// A glob's wildcards are all in its last part.
func Named(tool events.Tool) (paths, globs []string) {
	s := readTool(tool, "~")
	folders := []string{""}
	for _, call := range s.calls {
		if target, moves := changesFolder(call); moves && len(folders) < 8 {
			folders = append(folders, joinRaw(folders[len(folders)-1], target.text), target.text)
		}
	}
	for _, r := range s.readings {
		if r.word.program || r.word.hidden() || isDevice(r.text) || !plausible(r.text) {
			continue
		}
		for _, folder := range folders {
			if r.word.glob {
				globs = append(globs, joinRaw(folder, r.text))
			} else {
				paths = append(paths, joinRaw(folder, r.text))
			}
		}
	}
	slices.Sort(paths)
	slices.Sort(globs)
	return slices.Compact(paths), slices.Compact(globs)
}

// plausible reports whether a file could have such a name.
func plausible(text string) bool {
	return len(text) < 4096 && !slices.ContainsFunc(strings.Split(text, "/"), func(part string) bool {
		return len(part) > 255
	})
}

// joinRaw does not clean, which would misread ".." after a symlink.
func joinRaw(folder, text string) string {
	if folder == "" || filepath.IsAbs(text) || strings.HasPrefix(text, "~") {
		return text
	}
	return folder + "/" + text
}

// operand is a path that a command may name.
type operand struct {
	path string
	glob bool
}

// operands has each reading of the script, and where those that were resolved lead.
func (p Policy) operands(s *script, r Request) []operand {
	var all []operand
	for _, reading := range s.readings {
		all = append(all, operand{p.asPath(reading.text, r.Workspace), reading.word.glob})
	}
	for _, named := range r.named {
		all = append(all, operand{path: named.Given}, operand{path: named.Resolved})
	}
	return all
}

func (p Policy) asPath(text, workspace string) string {
	switch {
	case text == "~" || strings.HasPrefix(text, "~/"):
		return filepath.Join(p.Home, text[1:])
	case filepath.IsAbs(text):
		return filepath.Clean(text)
	}
	return filepath.Join(workspace, text)
}

// changesFolder returns where a cd goes. With no target, or with "-", that is unknown.
func changesFolder(call []word) (target word, moves bool) {
	if !slices.Contains([]string{"cd", "chdir", "pushd", "popd"}, call[0].text) {
		return word{}, false
	}
	operands := slices.DeleteFunc(slices.Clone(call[1:]), word.option)
	if len(operands) != 1 || operands[0].text == "-" {
		return word{unknown: true}, true
	}
	return operands[0], true
}

func isDevice(text string) bool {
	return slices.Contains([]string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}, text)
}

// hidesPaths reports whether the script may name paths that its text does not show.
func (s *script) hidesPaths() bool {
	return s.opaque || s.inline ||
		slices.ContainsFunc(s.words, func(w word) bool { return w.hidden() && !w.data }) ||
		slices.ContainsFunc(s.calls, func(call []word) bool { return slices.ContainsFunc(call, word.hidden) })
}

// staysIn reports whether every path that a request may name is seen to lie in dir.
// The programs that it runs may live anywhere.
func (p Policy) staysIn(dir string, r Request, s *script) bool {
	if !allBelow(r.Paths, dir) || !allBelow(r.named, dir) {
		return false
	}
	if r.Tool.Command != "" {
		return p.scriptStaysIn(dir, r, s)
	}
	if r.Tool.Kind == "execute" || changesFiles(r.Tool) && len(r.Paths) == 0 {
		return false // it could be any command, or an edit of any file
	}
	// Of a tool that lists no path, the arguments are all that there is to go by.
	return len(r.Paths) > 0 || !slices.ContainsFunc(readings(r.Tool.Input), func(text string) bool {
		return !p.readingStaysIn(dir, text, r.Workspace)
	})
}

func (p Policy) scriptStaysIn(dir string, r Request, s *script) bool {
	if s.hidesPaths() {
		return false
	}
	// Relative paths are judged from the workspace. That holds for any folder below
	// it too, from which the same path climbs less far.
	for _, call := range s.calls {
		target, moves := changesFolder(call)
		if moves && (target.unknown || !Below(r.Workspace, p.asPath(target.text, r.Workspace))) {
			return false
		}
	}
	climbs := false
	outside := map[word]bool{}
	for _, reading := range s.readings {
		if reading.word.program || isDevice(reading.text) {
			continue
		}
		if !p.readingStaysIn(dir, reading.text, r.Workspace) {
			return false
		}
		if !Below(r.Workspace, p.asPath(reading.text, r.Workspace)) {
			outside[reading.word] = true
			climbs = climbs || !filepath.IsAbs(reading.text)
		}
	}
	// A path outside the workspace may be where another starts, as in git -C .. rm ../x.
	return !climbs || len(outside) == 1 && allBelow(r.Paths, r.Workspace)
}

// readingStaysIn refuses a path that climbs out of dir, even to come back.
func (p Policy) readingStaysIn(dir, text, workspace string) bool {
	if strings.HasPrefix(text, "~") && text != "~" && !strings.HasPrefix(text, "~/") {
		return false // someone else's home, or the last folder
	}
	top := workspace
	for rest := filepath.ToSlash(filepath.Clean(text)) + "/"; strings.HasPrefix(rest, "../"); rest = rest[3:] {
		top = filepath.Dir(top)
	}
	return Below(dir, top) && Below(dir, p.asPath(text, workspace))
}
