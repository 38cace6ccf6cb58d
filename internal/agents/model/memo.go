package model

import (
	"encoding/json"

	"github.com/belay/belay/events"
)

// memo is what the log must also hold for a request to be rebuilt from it.
// Stored memos are read for ever, so these names never change.
type memo struct {
	Is        string `json:"is"`
	Model     string `json:"model,omitempty"`
	Signature string `json:"signature,omitempty"`
	Server    string `json:"server,omitempty"`
	Change    change `json:"change,omitempty"`
	Value     string `json:"value,omitempty"`
}

const (
	memoSigned   = "signed"   // the thought before it may go back to Model, with Signature
	memoRound    = "round"    // the calls before it were one reply
	memoVoid     = "void"     // the reply under way was abandoned
	memoRejected = "rejected" // the server would not take the turn's unanswered input
	memoElided   = "elided"   // the results before the latest round are no longer sent
	memoAdapted  = "adapted"  // requests for Model at Server have Change, with Value, from here on
)

// change is a way to make a request acceptable to a server that has refused it.
type change string

// Changes to every later request.
const (
	withQuirk    change = "quirk"          // Value is an [llm.Quirk]
	effortUnsaid change = "effort_unsaid"  // the reasoning Value is not asked for
	effortNone   change = "effort_none"    // the reasoning Value is asked for as "none"
	systemAsUser change = "system_as_user" // the system prompt begins the first message
	noThoughts   change = "no_thoughts"
	noTools      change = "no_tools"
	noTool       change = "no_tool"   // Value is the digest of one tool, so a mended tool comes back
	noSource     change = "no_source" // Value is the digest of one MCP server's tools
	toolLimit    change = "tool_limit"
)

// Changes to what came before the memo.
const (
	dropThoughts  change = "drop_thoughts"
	dropOldImages change = "drop_old_images" // all but those of the unanswered input
	dropImages    change = "drop_images"
	dropResults   change = "drop_results" // Value has the ids of their calls, with spaces between
	retellTurns   change = "retell_turns" // the earlier turns go as one text
	dropTurns     change = "drop_turns"
)

// memoOf returns the zero memo for any other part.
func memoOf(part events.Part) memo {
	var m memo
	if part.Kind != events.PartMemo || json.Unmarshal([]byte(part.Text), &m) != nil {
		return memo{}
	}
	return m
}

func (m memo) text() string {
	data, _ := json.Marshal(m) // It holds only strings.
	return string(data)
}

func (t *turn) remember(m memo) {
	t.emit(events.Chunk{Kind: events.PartMemo, ID: t.nextID(), Text: m.text()})
}
