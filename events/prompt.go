package events

// Prompt is what a person says to the agent.
type Prompt struct {
	Text        string       `json:"text"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Literal says that Text is never one of the agent's slash commands.
	Literal bool  `json:"literal,omitempty"`
	Whole   *Blob `json:"whole,omitempty"`
}

func (p Prompt) whole() *Blob { return p.Whole }

func (p Prompt) preview(whole *Blob) Prompt {
	return Prompt{Text: Cut(p.Text, previewBytes), Whole: whole}
}

// Attachment is a file or image. Its bytes are always a blob.
type Attachment struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"media_type"`
	Blob      Blob   `json:"blob"`
}

// Admission is a command that waits in the queue for a turn, or has one.
type Admission struct {
	ID      string    `json:"id"`
	InputID string    `json:"input_id"`
	Hash    string    `json:"hash"`
	Kind    Kind      `json:"kind"`
	By      Principal `json:"by"`
	Prompt  Prompt    `json:"prompt"`
	Yes     bool      `json:"yes,omitempty"`
	ReplyTo *ReplyTo  `json:"reply_to,omitempty"`
	Trace   *Trace    `json:"trace,omitempty"`
	// Mode is the one that a route or schedule has for its turns.
	Mode Mode `json:"mode,omitempty"`
	// Authors are the other users whose words Prompt holds, after a retry or a
	// continuation of their turn.
	Authors []string `json:"authors,omitempty"`
	// Replaces is the queued admission whose place this one took, by a [KindAmend] command.
	Replaces string `json:"replaces,omitempty"`
	// Automatic marks a continuation that the session's policy started.
	Automatic bool `json:"automatic,omitempty"`
	// AfterExpiry marks the continuation of a turn in which a request expired, and not of a lost one.
	AfterExpiry bool `json:"after_expiry,omitempty"`
}
