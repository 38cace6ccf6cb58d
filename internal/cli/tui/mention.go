package tui

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

const (
	// maxSearched bounds the search of a workspace for a file's name.
	maxSearched = 50_000
	maxListed   = 20
)

// mentionPattern is an @ that begins a word, and the path after it so far.
var mentionPattern = lazy.Regexp(`(?:^|[\s(])(@(?:"[^"\n]*|[^\s"]*))$`)

// completeMention finishes the @path before the cursor, and returns nil if there is none.
//
// A mention is only text: the agent reads the file with a tool, under the usual gates. So
// nothing is attached, and paths start at the session's workspace and not at this terminal's folder.
func (m *model) completeMention() tea.Cmd {
	text := m.input.Value()
	lines := strings.Split(text, "\n")[:m.input.Line()+1]
	lines[len(lines)-1] = string([]rune(lines[len(lines)-1])[:m.input.Column()])
	before := strings.Join(lines, "\n")
	match := mentionPattern().FindStringSubmatch(before)
	if match == nil || m.state == nil {
		return nil
	}
	mention := match[1]
	begun := strings.TrimPrefix(mention[1:], `"`)
	// Before its first turn, a session has only what it was asked to have.
	asked := m.Session.Summary()
	workspace := cmp.Or(m.state.Settings.Workspace, asked.Workspace)
	agent := cmp.Or(m.state.Spec.Agent, asked.Agent)
	return background(func() func() tea.Cmd {
		found, err := findPaths(workspace, begun)
		if agent == "" {
			agent = m.defaultAgent(asked.Pool)
		}
		return func() tea.Cmd {
			switch {
			case m.input.Value() != text: // they have typed on
			case workspace == "":
				m.note = "The session has no folder until its first turn."
			case err != nil:
				m.note = "The session's folder cannot be read from here: " + err.Error()
			case len(found) == 0:
				m.note = "No file in " + workspace + " matches " + mention + "."
			default:
				m.note = listPaths(found)
				m.input.SetValue(text[len(before):])
				m.input.MoveToBegin()
				m.input.InsertString(strings.TrimSuffix(before, mention) + completion(begun, found, agent == "shell"))
			}
			return nil
		}
	})
}

// defaultAgent is empty unless the client may ask about pools.
func (m *model) defaultAgent(pool string) string {
	pools, _ := m.Client.Pools(m.ctx)
	for _, p := range pools {
		if p.Name == pool && len(p.Owners) > 0 {
			return cmp.Or(p.Owners[0].Agents...)
		}
	}
	return ""
}

// findPaths lists what begun could become: entries of the folder that it names or, failing
// those, files anywhere whose name begins so. A folder's path ends in a slash.
func findPaths(workspace, begun string) (found []string, err error) {
	if _, err := os.Stat(workspace); err != nil {
		return nil, err
	}
	files := os.DirFS(workspace)
	folder, start := path.Split(begun)
	consider := func(folder string, entry fs.DirEntry) {
		name := folder + entry.Name()
		hidden := strings.HasPrefix(entry.Name(), ".") && start == ""
		typable := plain.Line(name) == name && !strings.Contains(name, `"`)
		if hidden || !typable || !strings.HasPrefix(strings.ToLower(entry.Name()), strings.ToLower(start)) {
			return
		}
		if entry.IsDir() {
			name += "/"
		}
		found = append(found, name)
	}
	entries, _ := fs.ReadDir(files, path.Clean(folder)) // what is no folder of the workspace has no entries
	for _, entry := range entries {
		consider(folder, entry)
	}
	if len(found) > 0 || folder != "" || start == "" {
		return found, nil
	}

	searched := 0
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		searched++
		switch {
		case err != nil || name == ".":
			return nil // one folder that cannot be read does not hide the rest
		case searched > maxSearched:
			return fs.SkipAll
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		}
		consider(strings.TrimSuffix(name, entry.Name()), entry)
		return nil
	})
	return found, err
}

var needsNoQuotes = lazy.Regexp(`^[\pL\pM\pN_./+,=@%:-]*$`)

// completion is the mention with as much as all the paths share. One file's is finished, and
// for the shell it loses its @, which would be taken for a part of the name.
func completion(begun string, found []string, forShell bool) string {
	shared := found[0]
	for _, name := range found {
		for !strings.HasPrefix(name, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	shared = strings.ToValidUTF8(shared, "")
	if len(found) > 1 && !strings.HasPrefix(strings.ToLower(shared), strings.ToLower(begun)) {
		shared = begun
	}
	finished := len(found) == 1 && !strings.HasSuffix(shared, "/")
	bare := needsNoQuotes().MatchString(shared)
	switch {
	case !finished && bare:
		return "@" + shared
	case !finished:
		return `@"` + shared
	case forShell && bare:
		return shared + " "
	case forShell:
		return "'" + strings.ReplaceAll(shared, "'", `'\''`) + "' "
	case bare:
		return "@" + shared + " "
	}
	return `@"` + shared + `" `
}

func listPaths(found []string) string {
	if len(found) == 1 {
		return ""
	}
	listed := slices.Clone(found[:min(len(found), maxListed)])
	if more := len(found) - len(listed); more > 0 {
		listed = append(listed, "and "+describe.Count(more, "other"))
	}
	return strings.Join(listed, "  ")
}
