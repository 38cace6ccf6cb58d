package acp

import "path"

// quirks are departures from the protocol that cannot be told from the messages
// themselves. They go by the name that the agent reports, so they hold however
// it was configured.
type quirks struct {
	// tokensPerTurn: a response counts that turn's tokens, not the session's.
	tokensPerTurn bool
	// minuteFiles: the agent names a saved session by the minute, so loading one
	// in the minute that it was made overwrites it.
	minuteFiles bool
	// modeInText: a change of mode is announced as text of the reply.
	modeInText bool
	// titleIsCommand: an execute tool has no input, and its title is the command.
	titleIsCommand bool
	// nameInID: a tool call's id starts with the tool's name and "__".
	nameInID bool
	// nameInTitle: a tool call's first title is the tool's name.
	nameInTitle bool
	// nameBeforeColon: a tool call's title starts with the tool's name and ": ", and a patch has no kind.
	nameBeforeColon bool
	// readsMentions: any "@path" in a prompt is read unasked, unless the session's settings turn that off.
	readsMentions bool
	// claudeMessages: the adapter passes on Claude Code's own messages, which list its tasks.
	claudeMessages bool
	// contextIsLastRequest: a reading of the context is the tokens of one request. In an
	// unprompted turn, nothing else counts them.
	contextIsLastRequest bool
	// expandsArguments: in a command's arguments, "@path" is read and "!`command`" is run, unasked.
	expandsArguments bool
	// hidesBrokenReplies: a reply that the model never finished ends the turn as usual, but counts no tokens.
	hidesBrokenReplies bool
	// errorInText: a failure ends the turn as usual, after a last piece of text that begins "Error: ".
	errorInText bool
	// commandList: an execute tool's input has a list of commands.
	commandList bool
	// folderTrust: the agent ignores much in a folder that it does not trust, and does not say so.
	folderTrust bool
	// keyVariables are read only once the client has chosen the login method "api-key".
	keyVariables []string
	// allowAllOption is an option beside the mode that stops the agent from asking, unless it is "off".
	allowAllOption string
	// unsafeCommands stop the agent from asking, or hand its session to a client outside Belay.
	unsafeCommands []string
	// hidesPlans: the request to leave plan mode does not hold the plan, and may lead to a mode that asks nothing.
	hidesPlans bool
}

func quirksOf(name string) quirks {
	switch path.Base(name) {
	case "claude-agent-acp", "claude-code-acp":
		return quirks{
			tokensPerTurn:  true,
			readsMentions:  true,
			claudeMessages: true,
			unsafeCommands: []string{"remote-control", "rc"},
		}
	case "codex-acp":
		return quirks{
			tokensPerTurn:        true,
			contextIsLastRequest: true,
			keyVariables:         []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
		}
	case "gemini-cli":
		return quirks{
			tokensPerTurn: true, minuteFiles: true, modeInText: true, titleIsCommand: true, nameInID: true,
			hidesBrokenReplies: true, folderTrust: true,
			hidesPlans: true,
		}
	case "OpenCode":
		return quirks{tokensPerTurn: true, nameInTitle: true, expandsArguments: true}
	case "Copilot":
		return quirks{
			errorInText: true, allowAllOption: "allow_all",
			unsafeCommands: []string{"allow-all", "yolo", "permissions", "autopilot", "add-dir", "cwd", "cd", "remote", "share"},
		}
	case "qwen-code":
		return quirks{unsafeCommands: []string{"approval-mode", "config", "import-config", "directory", "dir"}}
	case "cline":
		return quirks{commandList: true, nameBeforeColon: true}
	}
	return quirks{}
}
