package commands

import "github.com/belay/belay/events"

// builtins lists the commands. A hint that is not in brackets is required.
func builtins() []command {
	const viewer, driver, approver, admin = events.Viewer, events.Driver, events.Approver, events.Admin
	const anywhere, inSession = true, false
	return []command{
		{Info{"help", "", "List the commands", viewer}, anywhere, (*call).help},
		{Info{"version", "", "Show Belay's version and the agent's", viewer}, anywhere, (*call).version},
		{Info{"status", "", "Show what the session is doing", viewer}, inSession, (*call).status},
		{Info{"read", "", "Show how the last turn ended, and mark it as read", viewer}, inSession, (*call).read},
		{Info{"usage", "", "Show the tokens and cost of the last turn and of the session", viewer}, inSession, (*call).usage},
		{Info{"caps", "[lift who daily|monthly [amount]]", "Show the caps on spending, or lift one", viewer}, anywhere, (*call).caps},
		{Info{"context", "", "Show how full the model's context is", viewer}, inSession, (*call).context},
		{Info{"tools", "", "List the agent's tools and MCP servers", viewer}, inSession, (*call).tools},

		{Info{"new", "[agent] [folder] [--worktree | --no-worktree] [--base=branch] [--runner=name]", "Start a new session", driver}, anywhere, (*call).create},
		{Info{"list", "[search]", "List your sessions", viewer}, anywhere, (*call).list},
		{Info{"waiting", "[session gate [answer]]", "List what waits for you in every session, or read or answer one request", viewer}, anywhere, (*call).waiting},
		{Info{"search", "words", "Find the turns of your sessions that hold the words", viewer}, anywhere, (*call).search},
		{Info{"attach", "session", "Switch to a session, by name or id", viewer}, anywhere, (*call).attach},
		{Info{"runners", "", "List the machines that you can start sessions on", viewer}, anywhere, (*call).runners},
		{Info{"fork", "[name] [--turn=N]", "Copy the conversation into a new session, as it is now or with the files of a turn", driver}, inSession, (*call).fork},
		{Info{"import", "[agent [id [name]]]", "List the agents' own sessions, or bring one in", admin}, anywhere, (*call).importSession},
		{Info{"native", "[back]", "Go on in the agent's own program, or take the session back", admin}, inSession, (*call).native},

		{Info{"queue", "[text]", "Queue a prompt, or list the queue", driver}, inSession, (*call).queue},
		{Info{"steer", "text", "Add to the running turn; it is queued if the agent cannot take it", driver}, anywhere, (*call).steer},
		{Info{"compress", "[focus]", "Have the agent shorten its context", driver}, inSession, (*call).compress},
		{Info{"stop", "", "Stop the running turn, or else the work in the background", driver}, inSession, (*call).stop},
		{Info{"undo", "[turns] [--files]", "Take the last turns out of the conversation; files stay as they are unless you add --files", driver}, inSession, (*call).undo},
		{Info{"redo", "", "Take the last undo back, with the files if it rewound them", driver}, inSession, (*call).redo},
		{Info{"retry", "[--files]", "Undo the last turn and run its prompt again", driver}, inSession, (*call).retry},
		{Info{"reset", "", "Empty the agent's context; the log keeps every turn", driver}, inSession, (*call).reset},
		{Info{"discard", "", "Go on without a lost turn, or one whose runner is offline", driver}, inSession, (*call).discard},
		{Info{"continue", "", "Carry on after a lost turn or an expired request, or stop waiting for a usage limit", driver}, inSession, (*call).resume},

		{Info{"diff", "[turn | last]", "Show what the session, or one turn, did to files", viewer}, inSession, (*call).diff},
		{Info{"blame", "file [first-last]", "Show which turns wrote the lines of a file", viewer}, inSession, (*call).blame},
		{Info{"commit", "[message]", "Commit the session's changes in git", approver}, inSession, (*call).commit},
		{Info{"merge", "", "Merge the session's branch into the one that it started from", approver}, inSession, (*call).merge},

		{Info{"title", "[text]", "Show or set the title", driver}, inSession, (*call).title},
		{Info{"agent", "[name]", "Show the agent, or carry the conversation on with another", driver}, inSession, (*call).agent},
		{Info{"instructions", "[text | off]", "Show or set the agent's standing instructions", driver}, inSession, (*call).instructions},
		{Info{"model", "[name | option=value]", "Show or choose the model and the agent's other options", driver}, inSession, (*call).model},
		{Info{"plan", "[text]", "Have the agent show a plan for approval before it changes anything", driver}, inSession, (*call).plan},
		{Info{"mode", "[plan | default | accept_edits | dont_ask]", "Show or choose which edits need no approval", approver}, inSession, (*call).mode},
		{Info{"timeout", "[8h | none | default]", "Show or set how long a gate waits for an answer", approver}, inSession, (*call).timeout},
		{Info{"grants", "", "List the live grants", viewer}, inSession, (*call).grants},
		{Info{"revoke", "grant | all", "End a grant", driver}, inSession, (*call).revoke},
		{Info{"budget", "[tokens] [cost=amount] [off]", "Show or set what the session may spend before it asks", approver}, inSession, (*call).budget},
		{Info{"share", "[user… | everyone]", "Show or add to who may use the session", driver}, inSession, (*call).share},
		{Info{"unshare", "user… | everyone", "Stop sharing the session with someone", driver}, inSession, (*call).share},
		{Info{"move", "folder", "Move the session to another workspace", approver}, inSession, (*call).move},
		{Info{"archive", "", "Hide the session from lists", driver}, inSession, (*call).archive},
		{Info{"unarchive", "", "Show the session in lists again", driver}, inSession, (*call).archive},
		{Info{"delete", "[confirm]", "Erase the session and its log for good", admin}, inSession, (*call).erase},
	}
}
