package events

// SteerOffered is stored before an agent that may refuse a steering message is
// given it. The message stays in the queue, but can no longer be cancelled or
// changed, until a [TurnSteered] or a [SteerDeclined] follows.
type SteerOffered struct {
	Admission string `json:"admission"`
}

// SteerDeclined says that the agent did not take the message, which waits for a turn of its own.
type SteerDeclined struct {
	Admission string `json:"admission"`
}
