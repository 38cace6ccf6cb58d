package web

import (
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/push"
	"github.com/belay/belay/internal/transport/wire"
)

// route is one operation of the API.
type route struct {
	// pattern is a method and a path. With {session} in it, the session is found,
	// and must be open to the caller, before handle runs.
	pattern string
	// name is the operation's id, and doc says what it does.
	name, doc string
	// role is the least that may call it. With none, no token is needed.
	role events.Role
	// reviewers may call it too, and have the session as [client.Client.Review] gives it.
	reviewers bool
	// query names the parameters that it takes, each a key of parameters.
	query []string
	// in and out are values of the bodies' types, or a media.
	in, out any
	// handle writes the response, or returns an error to be written as a problem.
	handle func(*call) error
}

// media stands for a body that is not JSON.
type media string

const (
	eventStream media = "text/event-stream"
	octets      media = "application/octet-stream"
)

// waits are the parameters of a route that can wait for its receipt.
var waits = []string{"wait", "until"}

// routes is the whole API.
var routes = []route{
	// The caller.
	{
		pattern: "GET /v1/me",
		name:    "me",
		doc:     "The caller and their limits.",
		role:    events.Viewer,
		out:     wire.Me{},
		handle:  (*call).me,
	},
	{
		pattern: "GET /v1/users",
		name:    "listUsers",
		doc:     "The users that a session can be shared with. An admin can ask for their accounts too.",
		role:    events.Driver,
		query:   []string{"accounts"},
		out:     wire.UserList{},
		handle:  (*call).users,
	},
	{
		pattern: "GET /v1/agents",
		name:    "listAgents",
		doc:     "The agents of this edge's pool that the caller may use, the default first.",
		role:    events.Viewer,
		out:     agentList{},
		handle:  (*call).listAgents,
	},
	{
		pattern: "GET /v1/runners",
		name:    "listRunners",
		doc:     "The remote runners that the caller may prompt, or all of them for an admin, and whether each is online.",
		role:    events.Viewer,
		out:     runnerList{},
		handle:  (*call).listRunners,
	},
	{
		pattern: "GET /v1/runner-link",
		name:    "linkRunner",
		doc:     "For `belay runner`: a WebSocket, which takes a runner's token and no other. Its messages may change between versions.",
		out:     octets,
		handle:  (*call).linkRunner,
	},
	{
		pattern: "POST /v1/sign-in",
		name:    "signIn",
		doc:     "Trades a token for a browser's cookie.",
		in:      signIn{},
		out:     client.Token{},
		handle:  (*call).signIn,
	},
	{
		pattern: "POST /v1/sign-out",
		name:    "signOut",
		doc:     "Ends a browser's cookie.",
		role:    events.Viewer,
		out:     struct{}{},
		handle:  (*call).signOut,
	},
	{
		pattern: "GET /v1/grants",
		name:    "listGrants",
		doc:     "The caller's live directory grants, or everyone's for an admin.",
		role:    events.Viewer,
		out:     wire.Grants{},
		handle:  (*call).grants,
	},
	{
		pattern: "DELETE /v1/grants/{given_in}/{grant}",
		name:    "revokeGrant",
		doc:     "Ends a directory grant.",
		role:    events.Driver,
		out:     struct{}{},
		handle:  (*call).revokeGrant,
	},

	// Users and tokens.
	{
		pattern: "POST /v1/users",
		name:    "addUser",
		doc:     "Adds a user.",
		role:    events.Admin,
		in:      wire.NewUser{},
		out:     events.User{},
		handle:  (*call).addUser,
	},
	{
		pattern: "GET /v1/users/{user}",
		name:    "getUser",
		doc:     "A user, with their accounts.",
		role:    events.Admin,
		out:     events.User{},
		handle:  (*call).getUser,
	},
	{
		pattern: "PATCH /v1/users/{user}",
		name:    "changeUser",
		doc:     "Changes a user's role or accounts. An account with an empty id is taken away.",
		role:    events.Admin,
		in:      wire.UserChange{},
		out:     events.User{},
		handle:  (*call).changeUser,
	},
	{
		pattern: "DELETE /v1/users/{user}",
		name:    "removeUser",
		doc:     "Removes a user, and ends their tokens. Their sessions stay.",
		role:    events.Admin,
		out:     struct{}{},
		handle:  (*call).removeUser,
	},
	{
		pattern: "GET /v1/tokens",
		name:    "listTokens",
		doc:     "The caller's live tokens. An admin can ask for another user's, or for everyone's.",
		role:    events.Viewer,
		query:   []string{"user", "all"},
		out:     tokenList{},
		handle:  (*call).listTokens,
	},
	{
		pattern: "POST /v1/tokens",
		name:    "createToken",
		doc:     "Makes a token or a sign-in link. Only this answer has its secret.",
		role:    events.Admin,
		in:      wire.NewToken{},
		out:     madeToken{},
		handle:  (*call).createToken,
	},
	{
		pattern: "DELETE /v1/tokens/{token}",
		name:    "revokeToken",
		doc:     "Ends one of the caller's tokens, or anyone's for an admin.",
		role:    events.Viewer,
		out:     struct{}{},
		handle:  (*call).revokeToken,
	},

	// The steps of `belay login`.
	{
		pattern: "POST /v1/logins",
		name:    "startLogin",
		doc:     "Begins a login. A person has ten minutes to type its code at /#/login.",
		in:      wire.LoginStart{},
		out:     wire.LoginTicket{},
		handle:  (*call).startLogin,
	},
	{
		pattern: "GET /v1/logins/{code}",
		name:    "getLogin",
		doc:     "For a signed-in browser: the login that waits under a code.",
		role:    events.Viewer,
		out:     waitingLogin{},
		handle:  (*call).getLogin,
	},
	{
		pattern: "POST /v1/logins/{code}",
		name:    "answerLogin",
		doc:     "For a signed-in browser: allows or denies that login.",
		role:    events.Viewer,
		in:      loginAnswer{},
		out:     struct{}{},
		handle:  (*call).answerLogin,
	},
	{
		pattern: "POST /v1/login-token",
		name:    "collectLogin",
		doc:     "Gives an allowed login's token, once. While the login waits, the answer has none.",
		in:      wire.LoginTicket{},
		out:     wire.LoginResult{},
		handle:  (*call).collectLogin,
	},

	// Notifications, for the caller's sign-in.
	{
		pattern: "GET /v1/push",
		name:    "getPush",
		doc:     "The key to subscribe to Web Push with, and the subscription of the caller's token or cookie.",
		role:    events.Viewer,
		out:     push.PushStatus{},
		handle:  withPush((*call).pushStatus),
	},
	{
		pattern: "POST /v1/push",
		name:    "subscribePush",
		doc:     "Gives the caller's token or cookie its one subscription, which ends with it.",
		role:    events.Viewer,
		in:      push.PushSubscription{},
		out:     push.PushStatus{},
		handle:  withPush((*call).subscribe),
	},
	{
		pattern: "DELETE /v1/push",
		name:    "unsubscribePush",
		doc:     "Ends that subscription.",
		role:    events.Viewer,
		out:     push.PushStatus{},
		handle:  withPush((*call).unsubscribe),
	},
	{
		pattern: "POST /v1/push/test",
		name:    "testPush",
		doc:     "Sends that subscription a notification.",
		role:    events.Viewer,
		out:     push.PushStatus{},
		handle:  withPush((*call).testPush),
	},

	// Sessions and their files.
	{
		pattern: "POST /v1/sessions",
		name:    "openSession",
		doc:     "Finds the session that has a name or key, or creates one. Creating needs the driver role.",
		role:    events.Viewer,
		in:      wire.Open{},
		out:     events.Summary{},
		handle:  (*call).open,
	},
	{
		pattern: "GET /v1/sessions",
		name:    "listSessions",
		doc:     "A page of the caller's sessions, most recently active first.",
		role:    events.Viewer,
		query:   []string{"cursor", "limit", "search", "workspace", "archived", "waiting", "before"},
		out:     client.Page{},
		handle:  (*call).list,
	},
	{
		pattern: "GET /v1/feed",
		name:    "streamFeed",
		doc: "Changes to the caller's sessions as server-sent events, named reset, session or gone, " +
			"and reviews when what waits for a reviewer has changed. " +
			"Last-Event-ID resumes it on any edge.",
		role:   events.Viewer,
		query:  []string{"cursor"},
		out:    eventStream,
		handle: (*call).feed,
	},
	{
		pattern: "GET /v1/search",
		name:    "search",
		doc:     "The turns of the caller's sessions that hold some words, the latest first.",
		role:    events.Viewer,
		query:   []string{"q", "cursor", "limit"},
		out:     client.SearchResult{},
		handle:  (*call).search,
	},
	{
		pattern: "GET /v1/spending",
		name:    "getSpending",
		doc:     "The tokens and cost of the caller's turns, or of everyone's for an admin.",
		role:    events.Viewer,
		query:   []string{"by", "since", "tz", "daily"},
		out:     client.Spending{},
		handle:  (*call).spending,
	},
	{
		pattern: "GET /v1/caps",
		name:    "listCaps",
		doc:     "The caller's daily and monthly caps and how near they are, or everyone's for an admin.",
		role:    events.Viewer,
		out:     client.Caps{},
		handle:  (*call).caps,
	},
	{
		pattern: "POST /v1/caps/lifts",
		name:    "liftCap",
		doc:     "Raises a cap until its day or month ends, to an amount or else without limit.",
		role:    events.Admin,
		in:      client.Lift{},
		out:     client.Caps{},
		handle:  (*call).liftCap,
	},
	{
		pattern: "GET /v1/lookup",
		name:    "findSession",
		doc:     "Finds a session by an id or name that need not fit in a path.",
		role:    events.Viewer,
		query:   []string{"session", "review"},
		out:     events.Summary{},
		handle:  (*call).lookup,
	},
	{
		pattern: "GET /v1/sessions/{session}",
		name:    "getSession",
		doc:     "The session's state, with its open gates.",
		role:    events.Viewer,
		query:   []string{"brief"},
		out:     sessionState{},
		handle:  (*call).state,
	},
	{
		pattern: "GET /v1/sessions/{session}/history",
		name:    "getHistory",
		doc:     "A page of finished turns, oldest first: the latest, or those at a cursor.",
		role:    events.Viewer,
		query:   []string{"cursor", "limit", "brief"},
		out:     client.History{},
		handle:  (*call).history,
	},
	{
		pattern: "POST /v1/sessions/{session}/forks",
		name:    "forkSession",
		doc:     "Starts a session with a copy of this one's context. The same input id leads to the same fork.",
		role:    events.Driver,
		in:      wire.Fork{},
		out:     events.Summary{},
		handle:  (*call).fork,
	},
	{
		pattern: "POST /v1/sessions/{session}/attachments",
		name:    "upload",
		doc:     "Stores the request's body, to be named among a prompt's attachments.",
		role:    events.Driver,
		query:   []string{"name"},
		in:      octets,
		out:     events.Attachment{},
		handle:  (*call).upload,
	},
	{
		pattern: "GET /v1/sessions/{session}/blobs/{sha256}",
		name:    "getBlob",
		doc:     "An attachment, or the whole of an abridged value.",
		role:    events.Viewer,
		query:   []string{"size"},
		out:     octets,
		handle:  (*call).blob,
	},

	// What the caller has read.
	{
		pattern: "GET /v1/overview",
		name:    "overview",
		doc:     "The caller's own sessions that have an ending that they have not read, and those that are at work.",
		role:    events.Viewer,
		out:     overview{},
		handle:  (*call).overview,
	},
	{
		pattern: "GET /v1/sessions/{session}/read",
		name:    "getRead",
		doc:     "The latest turn whose ending the caller has read.",
		role:    events.Viewer,
		out:     wire.Read{},
		handle:  (*call).lastRead,
	},
	{
		pattern: "POST /v1/sessions/{session}/read",
		name:    "markRead",
		doc:     "Marks the session as read by the caller, up to a turn or else the latest that has ended.",
		role:    events.Viewer,
		in:      wire.Read{},
		out:     wire.Read{},
		handle:  (*call).markRead,
	},
	{
		pattern: "GET /v1/sessions/{session}/ending",
		name:    "getEnding",
		doc:     "For the web app: the last turn's last words and files, drawn. Its form may change between versions.",
		role:    events.Viewer,
		out:     endingView{},
		handle:  (*call).ending,
	},

	// The sessions that agents keep for themselves.
	{
		pattern: "GET /v1/agent-sessions",
		name:    "listAgentSessions",
		doc:     "The agents' own sessions for a folder, or the one that has an id.",
		role:    events.Admin,
		query:   []string{"agent", "workspace", "id", "pool"},
		out:     events.AgentSessions{},
		handle:  (*call).agentSessions,
	},
	{
		pattern: "POST /v1/imports",
		name:    "importSession",
		doc:     "Makes an agent's own session one of Belay's, with its history. The receipt has the session's id.",
		role:    events.Admin,
		in:      importBody{},
		out:     events.Receipt{},
		handle:  (*call).importSession,
	},
	{
		pattern: "DELETE /v1/sessions/{session}/native",
		name:    "reclaimSession",
		doc:     "Takes the session back from the agent's terminal program, and logs the turns taken there.",
		role:    events.Admin,
		query:   waits,
		out:     events.Receipt{},
		handle:  (*call).reclaim,
	},

	// Changes to files. Rewinds, commits and merges are commands.
	{
		pattern: "GET /v1/sessions/{session}/diff",
		name:    "getDiff",
		doc:     "What the session, or one turn, did to files: each file with its patch.",
		role:    events.Viewer,
		query:   []string{"turn"},
		out:     client.Diff{},
		handle:  (*call).diff,
	},
	{
		pattern: "GET /v1/sessions/{session}/patch",
		name:    "getPatch",
		doc:     "The same as one patch, byte for byte as git apply takes it.",
		role:    events.Viewer,
		query:   []string{"turn"},
		out:     octets,
		handle:  (*call).patch,
	},
	{
		pattern: "POST /v1/blame",
		name:    "blame",
		doc:     "Each line of a file, with the turn that wrote it if that is in one of the caller's sessions.",
		role:    events.Viewer,
		in:      blameBody{},
		out:     client.Blame{},
		handle:  (*call).blame,
	},

	// Prompts and controls.
	{
		pattern: "POST /v1/sessions/{session}/prompts",
		name:    "prompt",
		doc:     "Stores a prompt. Any ending, a refusal included, is in the receipt.",
		role:    events.Driver,
		query:   waits,
		in:      promptBody{},
		out:     events.Receipt{},
		handle:  (*call).prompt,
	},
	{
		pattern:   "GET /v1/sessions/{session}/receipts/{input_id...}",
		name:      "getReceipt",
		reviewers: true,
		doc:       "An input's receipt.",
		role:      events.Viewer,
		query:     waits,
		out:       events.Receipt{},
		handle:    (*call).receipt,
	},
	{
		pattern:   "GET /v1/sessions/{session}/receipts",
		name:      "findReceipt",
		reviewers: true,
		doc:       "The receipt of an input whose id need not fit in a path.",
		role:      events.Viewer,
		query:     []string{"wait", "until", "input_id"},
		out:       events.Receipt{},
		handle:    (*call).receipt,
	},
	{
		pattern:   "POST /v1/sessions/{session}/gates/{gate}",
		name:      "answerGate",
		reviewers: true,
		doc: "Answers a gate. All but the first answer get 409 and the winner. " +
			"A permission or a budget needs the approver role.",
		role:   events.Driver,
		query:  waits,
		in:     answerBody{},
		out:    events.Receipt{},
		handle: (*call).answer,
	},
	{
		pattern:   "POST /v1/sessions/{session}/commands",
		name:      "command",
		reviewers: true,
		doc: "Sends a command of any kind: cancel, discard, continue, undo and the rest. " +
			"All but open need the driver role or more.",
		role:   events.Viewer,
		query:  waits,
		in:     wire.Command{},
		out:    events.Receipt{},
		handle: (*call).command,
	},
	{
		pattern: "PATCH /v1/sessions/{session}",
		name:    "configureSession",
		doc:     "Changes the title, agent, instructions, mode, options, budget, gate timeout, workspace, sharing or archiving.",
		role:    events.Driver,
		query:   waits,
		in:      changeBody{},
		out:     events.Receipt{},
		handle:  (*call).configure,
	},
	{
		pattern: "DELETE /v1/sessions/{session}",
		name:    "deleteSession",
		doc:     "Erases the session.",
		role:    events.Admin,
		query:   waits,
		out:     events.Receipt{},
		handle:  (*call).deleteSession,
	},
	{
		pattern: "POST /v1/sessions/{session}/mcp",
		name:    "offerMCP",
		doc: "Hands an MCP server's settings, which are never stored, " +
			"to the session's owners for as long as the request stays open.",
		role:   events.Driver,
		in:     events.MCPServer{},
		out:    eventStream,
		handle: (*call).offerMCP,
	},

	// Who may answer.
	{
		pattern:   "GET /v1/sessions/{session}/rights",
		name:      "getRights",
		doc:       "What the caller may do at the session's gates, who else may answer them, and whether the pool takes their prompts.",
		role:      events.Viewer,
		reviewers: true,
		out:       client.Rights{},
		handle:    (*call).rights,
	},
	{
		pattern: "GET /v1/reviews",
		name:    "listReviews",
		doc:     "The gates that wait for the caller as a reviewer, in sessions that are not shared with them.",
		role:    events.Viewer,
		out:     client.WaitingPage{},
		handle:  (*call).reviews,
	},
	{
		pattern:   "GET /v1/sessions/{session}/review",
		name:      "getReview",
		doc:       "As much of the session's state as the caller may see. For a reviewer, that is the gates under review.",
		role:      events.Viewer,
		reviewers: true,
		out:       events.State{},
		handle:    (*call).review,
	},

	// Typed text.
	{
		pattern: "POST /v1/sessions/{session}/messages",
		name:    "sendMessage",
		doc: "Takes text as a person typed it: a slash command, " +
			"an answer to one of the gates that they were shown, or else a prompt. " +
			"A viewer may send only commands that read.",
		role:   events.Viewer,
		in:     message{},
		out:    outcome{},
		handle: (*call).message,
	},
	{
		pattern: "GET /v1/commands",
		name:    "listCommands",
		doc:     "The slash commands.",
		role:    events.Viewer,
		out:     commandList{},
		handle:  (*call).listCommands,
	},
	{
		pattern: "POST /v1/commands",
		name:    "runCommand",
		doc:     "Runs a slash command that needs no session, such as /help, /list or /new.",
		role:    events.Viewer,
		in:      commandText{},
		out:     commandOutcome{},
		handle:  (*call).runCommand,
	},

	// The log.
	{
		pattern: "GET /v1/sessions/{session}/events",
		name:    "streamEvents",
		doc: "The session's log as server-sent events, each an Event whose id is its seq. " +
			"Last-Event-ID resumes it on any edge, with no gap or repeat.",
		role:   events.Viewer,
		query:  []string{"after", "follow"},
		out:    eventStream,
		handle: (*call).events,
	},

	// Drawn for the web app.
	{
		pattern: "GET /v1/sessions/{session}/view",
		name:    "streamView",
		doc: "For the web app: the session as it is now, drawn, and then what changes. " +
			"Its form may change between versions.",
		role:   events.Viewer,
		out:    eventStream,
		handle: (*call).view,
	},
	{
		pattern: "GET /v1/sessions/{session}/turns",
		name:    "listTurns",
		doc:     "For the web app: a page of history, drawn. Its form may change between versions.",
		role:    events.Viewer,
		query:   []string{"cursor", "limit"},
		out:     turnPage{},
		handle:  (*call).turns,
	},
	{
		pattern: "GET /v1/sessions/{session}/timeline",
		name:    "timeline",
		doc: "For the web app: a page of the session's epochs, turns, tool calls and gates. " +
			"Its form may change between versions.",
		role:   events.Viewer,
		query:  []string{"after"},
		out:    timeline{},
		handle: (*call).timeline,
	},
	{
		pattern: "GET /v1/sessions/{session}/past",
		name:    "past",
		doc:     "For the web app: the session as it was after an event, drawn. Its form may change between versions.",
		role:    events.Viewer,
		query:   []string{"seq"},
		out:     pastView{},
		handle:  (*call).past,
	},
	{
		pattern: "GET /v1/waiting",
		name:    "listWaiting",
		doc: "The open gates and lost turns that the caller can settle, across sessions. " +
			"The form of its blocks may change between versions.",
		role:   events.Viewer,
		query:  []string{"cursor", "limit"},
		out:    waitingList{},
		handle: (*call).waiting,
	},

	// The whole of Belay.
	{
		pattern: "GET /v1/audit",
		name:    "audit",
		doc:     "A page of the audit rows that pass the filters, oldest first: the latest, or those at a cursor.",
		role:    events.Admin,
		query:   append([]string{"cursor", "limit"}, auditFilters...),
		out:     auditPage{},
		handle:  (*call).audit,
	},
	{
		pattern: "GET /v1/audit/row",
		name:    "auditRow",
		doc:     "One audit row, with the whole of its detail.",
		role:    events.Admin,
		query:   []string{"id"},
		out:     auditRow{},
		handle:  (*call).auditRow,
	},
	{
		pattern: "GET /v1/audit.csv",
		name:    "auditCSV",
		doc:     "Every audit row that passes the filters, for a spreadsheet.",
		role:    events.Admin,
		query:   auditFilters,
		out:     spreadsheet,
		handle:  (*call).auditCSV,
	},
	{
		pattern: "GET /v1/openapi.json",
		name:    "openAPI",
		doc:     "This document.",
		out:     map[string]any{},
		handle:  (*call).describeAPI,
	},
}
