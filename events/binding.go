package events

// Binding is a place that a session's output is delivered to.
type Binding struct {
	// ID is unique in the session. Binding the same place again gives a new one.
	ID string `json:"id"`
	// Kind names the edges that deliver there: "slack", "webhook".
	Kind string `json:"kind"`
	// Address means something only to those edges. It is empty for the binding
	// that serves the [ReplyTo] targets of that kind.
	Address string `json:"address,omitempty"`
	// Place, if set, is the [Principal.Place] of those who speak there. When the
	// session's creator or an admin binds it, the session is shared with it.
	Place string    `json:"place,omitempty"`
	By    Principal `json:"by"`
	// From is the last event before those to deliver.
	From uint64 `json:"from"`
	// Personal marks the way to the creator's own account, whose id is Address.
	// Such a binding follows the user directory, and is not in the log. With the Address
	// [Everyone] it leads to no one account, and its edge decides who may hear of each event.
	// With a Kind that ends in "-review" it leads to the reviewer By, and is for the gates under review.
	Personal bool `json:"personal,omitempty"`
}

// ReplyTo is where one command's ending is to be sent.
type ReplyTo struct {
	// Kind names the edges that send it, and Target means something only to them.
	// Target is stored, so it must hold no secret.
	Kind   string `json:"kind"`
	Target string `json:"target"`
}
