// Package turns tests what happens inside a conversation, through the built
// program and the scripted agent: turns that the agent starts, its work in the
// background, steering, plans, sub-agents and usage limits. Package realagents
// has the same scenes with real agents.
package turns
