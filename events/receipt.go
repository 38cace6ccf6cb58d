package events

// Status is how far a command has come.
type Status string

// A prompt goes from accepted through queued and started to terminal. Other
// commands, and refused or cancelled prompts, skip ahead. A turn that cannot
// be carried on is unknown until it is discarded.
const (
	Accepted Status = "accepted"
	Queued   Status = "queued"
	Started  Status = "started"
	Unknown  Status = "unknown"
	Terminal Status = "terminal"
)

// Outcome is how a command ended.
type Outcome string

// The outcomes of a terminal receipt.
const (
	Completed Outcome = "completed"
	Cancelled Outcome = "cancelled"
	Failed    Outcome = "failed"
	Refused   Outcome = "refused"
	Discarded Outcome = "discarded"
)

// Receipt is the state of one command. A terminal receipt never changes.
type Receipt struct {
	Session   string  `json:"session_id"`
	Admission string  `json:"admission_id"`
	InputID   string  `json:"input_id"`
	Status    Status  `json:"status"`
	Outcome   Outcome `json:"outcome,omitempty"`
	// Reply is the turn's text. It is stored with the turn, and filled in by
	// whoever reads the receipt.
	Reply string `json:"reply,omitempty"`
	// Changes is the turn's, if it changed any file. It is filled in as Reply is.
	Changes *Changes `json:"changes,omitempty"`
	// Epoch is the one in which the turn started, or the command ended.
	Epoch uint64 `json:"epoch"`
	// Generation is the command's own turn, or zero if it had none.
	Generation uint64 `json:"generation"`
	Kind       Kind   `json:"kind,omitempty"`
	Hash       string `json:"hash,omitempty"`
	// Seq is the event that ended the command.
	Seq uint64 `json:"seq,omitempty"`
	// Code and Reason explain an outcome other than completed.
	Code   string      `json:"code,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Winner *Resolution `json:"winner,omitempty"`
	// Denied counts the turn's requests that were denied or expired. A turn may
	// be completed and still not have done what was asked.
	Denied int `json:"denied,omitempty"`
	// Expired counts those of them that nobody answered in time. [KindContinue] carries such a turn on.
	Expired int `json:"expired,omitempty"`
	// Blocked is set on a queued receipt while a lost turn is ahead of it, or
	// while it is held, when Code and Reason say so.
	Blocked bool `json:"blocked,omitempty"`
}

// End returns r as a terminal receipt. cause may be nil.
func (r Receipt) End(outcome Outcome, cause *Error) Receipt {
	r.Status = Terminal
	r.Outcome = outcome
	r.Blocked = false
	r.Code = ""
	r.Reason = ""
	if cause != nil {
		r.Code = cause.Code
		r.Reason = Cut(cause.Message, previewBytes)
		r.Winner = cause.Winner
	}
	return r
}

// Err returns why the command was refused or failed, or nil.
func (r Receipt) Err() error {
	if r.Outcome != Refused && r.Outcome != Failed {
		return nil
	}
	return &Error{Code: r.Code, Message: r.Reason, Winner: r.Winner}
}

// Receipt is the receipt of a command that is in the session's inbox.
func (c Command) Receipt(session string) Receipt {
	return Receipt{
		Session: session, Admission: AdmissionID(session, c.InputID), InputID: c.InputID,
		Status: Accepted, Kind: c.Kind, Hash: c.Hash,
	}
}
