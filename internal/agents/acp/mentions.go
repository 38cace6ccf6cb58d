package acp

import (
	"strings"
	"unicode"

	"github.com/belay/belay/internal/lazy"
)

// Some agents act on marks in a prompt before the model sees it, with no request
// for permission and no tool call. Whoever can write a prompt could then read the
// owner's files or run commands, past every rule. With the marks made inert, the
// model reads a file that is mentioned through its tools, which do ask.

// sessionParams is what creates or resumes a session.
func (a *agent) sessionParams(servers []object) object {
	params := object{"cwd": a.launch.Workspace, "mcpServers": servers}
	a.addInstructions(params)
	if a.quirks.readsMentions {
		// As a setting of the session, this passes through any wrapper and outranks a
		// project's own. CLAUDE_CODE_DISABLE_ATTACHMENTS would do it too, but also
		// turns off much else that Claude Code tells the model.
		settings := object{"env": object{"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}}
		options := object{"settings": settings}
		if a.config.Mode != "" && a.config.Mode != "bypassPermissions" {
			// Where either looser mode is within its reach, Claude Code's plan mode may borrow it, and not ask.
			options["allowDangerouslySkipPermissions"] = false
			settings["useAutoModeDuringPlan"] = false
		}
		params["_meta"] = object{"claudeCode": object{"options": options, "emitRawSDKMessages": claudeMessages}}
	}
	return params
}

var mention = lazy.Regexp(`\B@`)

// inert is text in which OpenCode finds nothing to expand. Every "!" is parted from
// what follows by a word joiner, since a command's own template may supply the backtick.
func inert(text string) string {
	return strings.ReplaceAll(mention().ReplaceAllString(text, "@ "), "!", "!\u2060")
}

// defuse changes the blocks of a prompt that the agent would take for a command.
// OpenCode joins all of their text to decide that, attached files included.
func (a *agent) defuse(blocks []object) {
	if !a.quirks.expandsArguments {
		return
	}
	var holders []object
	var joined strings.Builder
	for _, block := range blocks {
		if resource, ok := block["resource"].(object); ok {
			block = resource
		}
		if text, ok := block["text"].(string); ok {
			holders = append(holders, block)
			joined.WriteString(text)
		}
	}
	if !strings.HasPrefix(strings.TrimLeftFunc(joined.String(), unseen), "/") {
		return
	}
	for _, holder := range holders {
		holder["text"] = inert(holder["text"].(string))
	}
	if mention().MatchString(joined.String()) || strings.Contains(joined.String(), "!`") {
		a.notice("marks_not_expanded", "In a command's arguments, %s would read @files and run !`commands` without asking, "+
			"so they were passed on as plain text.", a.config.Name)
	}
}

func unseen(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
