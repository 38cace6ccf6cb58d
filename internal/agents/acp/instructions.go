package acp

import "github.com/belay/belay/events"

// TakesInstructions implements [agents.Instructed].
func (a *agent) TakesInstructions() bool {
	return a.about.AgentCapabilities.SessionCapabilities.SystemPrompt != nil
}

// addInstructions is for each request that opens a session, since an agent need not have kept them.
func (a *agent) addInstructions(params object) {
	if a.launch.Instructions != "" && a.TakesInstructions() {
		params["systemPrompt"] = object{"mode": "append", "content": []object{textBlock(a.launch.Instructions)}}
	}
}

// instructionsDigest is empty unless the agent has instructions as a system prompt.
func (a *agent) instructionsDigest() string {
	if a.launch.Instructions == "" || !a.TakesInstructions() {
		return ""
	}
	return events.Digest([]byte(a.launch.Instructions))[:16]
}
