package events

import "time"

// GateKind says what a gate waits for.
type GateKind string

// The kinds of gate.
const (
	// GatePermission asks whether Tool may run.
	GatePermission GateKind = "permission"
	// GateQuestion asks Questions.
	GateQuestion GateKind = "question"
	// GateBudget asks whether the session may spend its budget again.
	GateBudget GateKind = "budget"
)

// Gate is a point where the agent waits for a person.
type Gate struct {
	// ID begins with the generation, so no two turns of a session share one.
	ID         string   `json:"id"`
	Generation uint64   `json:"generation"`
	Kind       GateKind `json:"kind"`
	Tool       *Tool    `json:"tool,omitempty"`
	// Message introduces the questions, or says why a permission is asked for.
	Message   string     `json:"message,omitempty"`
	Questions []Question `json:"questions,omitempty"`
	// Expires is zero for a gate that waits until someone answers.
	Expires time.Time `json:"expires,omitzero"`
	Whole   *Blob     `json:"whole,omitempty"`
}

func (g Gate) whole() *Blob { return g.Whole }

func (g Gate) preview(whole *Blob) Gate {
	g.Whole = whole
	g.Message = Cut(g.Message, previewBytes)
	g.Questions = nil
	if g.Tool != nil {
		g.Tool = new(g.Tool.preview(nil))
	}
	return g
}

// Question is one thing that a gate asks.
type Question struct {
	Text     string   `json:"text"`
	Choices  []Choice `json:"choices,omitempty"`
	Multiple bool     `json:"multiple,omitempty"`
	// WriteIn allows free text. A question without choices always allows it.
	WriteIn bool `json:"write_in,omitempty"`
	// Constraint is worded in Text too.
	Constraint Constraint `json:"constraint,omitzero"`
}

// Choice is one of a question's or an option's values.
type Choice struct {
	ID          string `json:"id"`
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// Verdict is the gist of an answer.
type Verdict string

// Permission and budget gates take Allow or Deny; questions take Respond or Skip.
const (
	Allow   Verdict = "allow"
	Deny    Verdict = "deny"
	Respond Verdict = "respond"
	Skip    Verdict = "skip"
)

// Answer is a person's reply to one gate.
type Answer struct {
	Gate    string  `json:"gate"`
	Verdict Verdict `json:"verdict"`
	// Reason goes to the agent with a denial.
	Reason string `json:"reason,omitempty"`
	// Responses has one entry for each question, in order.
	Responses []Response `json:"responses,omitempty"`
	// Grant, with Allow, also allows later requests in that scope.
	Grant Scope `json:"grant,omitempty"`
	// GrantSeconds is how long the grant lasts; zero means the owner's default.
	GrantSeconds int `json:"grant_seconds,omitempty"`
}

// Response answers one question. An empty one skips it.
type Response struct {
	// Choices holds the ids of the choices picked.
	Choices []string `json:"choices,omitempty"`
	Text    string   `json:"text,omitempty"`
}

// Resolution is how a gate was settled. Exactly one of By, Rule and Expired
// says what settled it.
type Resolution struct {
	Answer
	By *Principal `json:"by,omitempty"`
	// Rule names the grant, mode or operator's rule behind an automatic verdict.
	Rule    string    `json:"rule,omitempty"`
	Expired bool      `json:"expired,omitempty"`
	At      time.Time `json:"at"`
	// Request is the start of what was asked, unless the turn has a tool call that shows it.
	Request string `json:"request,omitempty"`
	// UnderReview says that the pool's reviewers could have given the answer, whoever did.
	UnderReview bool `json:"under_review,omitempty"`
}

// String says who settled the gate and how: "allowed by kim (slack)".
func (r Resolution) String() string {
	did := map[Verdict]string{Allow: "allowed", Deny: "denied", Respond: "answered", Skip: "skipped"}[r.Verdict]
	switch {
	case r.Expired:
		return did + " because nobody answered in time"
	case r.By != nil:
		return did + " by " + r.By.String()
	}
	return did + " by " + r.Rule
}

// Delivery is what became of a stored verdict.
type Delivery string

// A verdict reached the request that it was given for, or that request had
// gone and the verdict reached nothing.
const (
	Delivered  Delivery = "delivered"
	Superseded Delivery = "superseded"
)
