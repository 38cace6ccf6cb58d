package events

// KindUnprompted is the kind of a turn that the agent began by itself, as when a
// build that it left running has ended. Only an owner admits one, on behalf of
// whoever prompted last. It is not a command that anyone can send.
const KindUnprompted Kind = "unprompted"

// Task is work that the agent keeps going between turns: a command, a watch or a timer.
type Task struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

// BackgroundChanged replaces the list of the agent's tasks.
type BackgroundChanged struct {
	Tasks []Task `json:"tasks,omitempty"`
	// Stopped is set if the tasks were cut short, and tells people which and why.
	// A [Notice] with the same text comes just before.
	Stopped string `json:"stopped,omitempty"`
}
