package wire

// Read is how far the caller has read a session.
type Read struct {
	// Turn is the latest whose ending they have read. In a request, zero means the latest that has ended.
	Turn uint64 `json:"turn,omitempty"`
}
