package events

// Constraint narrows the answers that a [Question] takes. One that breaks it is refused, and the gate stays open.
type Constraint struct {
	// Required says that the question cannot be passed over, unless the whole gate is skipped.
	Required bool `json:"required,omitempty"`
	// Type is "integer" or "number" if the answer must be one.
	Type string `json:"type,omitempty"`
	// Min and Max bound a number, how many of several choices are picked, or else the characters of a text.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
	// Pattern is a regular expression that a text must have a match for.
	Pattern string `json:"pattern,omitempty"`
}
