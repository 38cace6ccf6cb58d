// Package fakeagent is a scriptable ACP agent. It is strict: it refuses requests
// out of order, missing fields, content and transports that it did not offer,
// overlapping prompts, and any permission option but "once".
//
// # Scripts
//
// The last line of a prompt's last text block picks the script. A script that
// takes no text ignores what follows its tag, so a test can make a prompt unique.
//
//	[ask] TEXT        asks to execute TEXT, and replies "allowed" or "denied"
//	[ask2]            asks to execute "first" and "second" at once, and replies "first allowed, second denied" or the like
//	[asks] A; B       is [ask] for each in turn, and replies with all the outcomes
//	[tool NAME KIND PATH...] TEXT
//	                  is [ask] for such a tool; TEXT is the command if KIND is execute
//	[run] CMD         asks, runs CMD with sh, and replies with its output or "denied"
//	[withdraw]        asks, takes the request back, and replies "withdrawn"
//	[question]        asks for colour (red, blue or a write-in), toppings (any of cheese, olives
//	                  and ham), count (1 to 9), sure (yes or no) and name (text), and replies
//	                  with the answers as JSON, or "skipped"
//	[chunks N]        sends "1 ", "2 " and so on up to N, at once; see [Chunks]
//	[slow N MS]       does the same with MS milliseconds before each
//	[clock N MS]      sends N lines, MS milliseconds apart, each with the time that it was due, in Unix
//	                  microseconds; a late line delays no other
//	[lend]            says its pid and session id, so that a test can write its output, and waits to be cancelled
//	[now MS]          sends one such line with the time as it is, between pauses of MS milliseconds
//	[line BYTES]      sends that many "x" in one message
//	[flood FILE]      sends 4 MiB, and then creates FILE
//	[grow BYTES N MS] resends a call's [Log] whole as it grows, in N updates MS milliseconds apart, and
//	                  replies "built"; with the text "hang" it leaves the call open and waits to be cancelled
//	[calls N BYTES]   makes N calls, each with its number and a [Log] as output, and replies "done"
//	[text N BYTES]    sends a [Log] N times
//	[garbage]         replies "before after", with lines that are not JSON-RPC in between
//	[broken]          sends half of a message, and ends the turn
//	[exit]            says "exiting", and exits with status 3
//	[fail] TEXT       answers the prompt with the error TEXT
//	[limit] TEXT      answers it as Codex does when its allowance is spent, with TEXT as the message
//	[stop REASON]     ends the turn with that stop reason
//	[hang]            says "hanging", and waits to be cancelled
//	[deaf]            says "deaf", and never ends the turn
//	[spawn]           leaves an orphan in a session of its own, and replies with its pid
//	[spawn FILE]      writes that pid to FILE too, and waits to be cancelled
//	[recall]          replies "recall:" and a line for each earlier prompt that it knows, from its
//	                  session or from a transcript, cut to 200 bytes
//	[usage N]         uses N tokens at 0.001 USD each, and replies "used N"
//	[spend N] LINE    uses N tokens, and then does as LINE says
//	[steps COUNT N]   COUNT times asks to execute "step" and then uses N tokens, and replies "done"
//	[options]         replies "model=small effort=low mode=default" or the like
//	[mode MODE]       changes to MODE, waits to be changed back, and replies as [options] does
//	[mcp]             replies with its MCP servers as JSON, secrets included
//	[blocks]          replies with the prompt's blocks as JSON
//	[rich]            sends a thought, a plan, a tool call with a diff, an image, the title "Rich turn"
//	                  and the text "rich"; and after the response, the title "After the turn"
//	[later MS] LINE   replies "started", and after MS milliseconds does as LINE says with no prompt open
//	[job FILE] LINE   does the same, but leaves a call running until FILE is there; LINE may be empty
//	[plan] TEXT       enters plan mode if need be, and puts TEXT forward, with a new line for each "|"; once
//	                  that is approved it leaves the mode, and replies as [options] does
//	[lists]           keeps two checklists, removes the first, and writes a plan in Markdown that it never puts forward
//	[listen]          says "listening", waits for a steering message, and replies "heard TEXT"; it never
//	                  answers the message "mute"
//	[team]            has the sub-agents Left and Right each ask to execute a command, and replies with the outcomes
//	[squeeze] TEXT    compacts its context to TEXT, and replies "squeezed"
//	/compact          replies "compacted"
//
// Any other prompt gets "echo: TEXT" in one piece; see [Echo]. A denial with a
// reason leads to such a prompt, since that is how Belay passes the reason on.
//
// The options are model (small, large) and effort (low, high). The modes are
// default, plan, and auto, in which nothing is asked.
//
// # Environment
//
//	FAKEAGENT_JOURNAL  a file that gets an [Entry] for each prompt and verdict, before it is acted on
//	FAKEAGENT_STATE    a folder to keep sessions in; without it, none can be resumed
//	FAKEAGENT_NAME     the name to report, in place of "fakeagent"
//	FAKEAGENT_QUIRKS   a comma-separated list of the habits below
//
// The quirks:
//
//	auto-mode         starts in mode auto
//	stuck-mode        refuses to change mode
//	legacy            has modes and models, and no config options
//	load-only         has no session/resume, and replays mostly after it has answered session/load
//	resume-crash      exits when asked to resume
//	cancel-on-reject  ends the turn as cancelled after a rejection
//	always-only       offers no way to allow a call once
//	turn-usage        counts tokens by turn, not by session
//	no-cost           reports tokens and no cost
//	no-login          needs a login at session/new
//	late-login        needs a login at session/prompt
//	mcp-refused       refuses MCP servers, and quotes them in the error
//	status            says when it is at work and when idle, as Codex does
//	steers            offers steering, and declines every message but in [listen]
//	own-sessions      lists its sessions, one to a page, and retells each prompt with its echo when one is loaded
//	system-prompt     takes a system prompt, and puts it in the journal
//	plain             has no images, embedded resources, HTTP MCP servers or commands, and deletes no session
package fakeagent
