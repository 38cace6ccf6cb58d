package events

import "time"

// Trace is how a command reached Belay: the part of its distributed trace that the
// rest of the log cannot tell. An owner logs it only while it exports traces. It is
// no part of [Command.ContentHash], so a repeat may differ in it, and is ignored.
type Trace struct {
	// Parent is the sender's W3C traceparent, if it gave one.
	Parent string `json:"parent,omitempty"`
	// Received is when an HTTP edge began on the request.
	Received time.Time `json:"received,omitzero"`
	// Via and Sent are the command's. The owner sets them.
	Via  string    `json:"via,omitempty"`
	Sent time.Time `json:"sent,omitzero"`
}
