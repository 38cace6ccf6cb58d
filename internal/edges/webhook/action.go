package webhook

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/replies"
	"github.com/belay/belay/internal/edges/webhook/templates"
	"github.com/belay/belay/internal/plain"
)

// action is what routes and schedules share: how a payload becomes a command.
type action struct {
	Name string

	kind      string // "route" or "schedule"
	settings  config.Action
	prompt    templates.Template
	sender    replies.Sender // may be nil
	maxPrompt int
}

// newAction's errors, like those of newRoute and newSchedule, begin with the key at fault.
func newAction(kind, name string, settings config.Action, cfg *config.Config) (action, error) {
	a := action{Name: name, kind: kind, settings: settings, maxPrompt: int(cfg.Limits.Prompt)}
	a.prompt = templates.Parse(cmp.Or(settings.Prompt, "A webhook came to the route "+name+", with this payload:\n\n{__raw__}"))
	var err error
	a.sender, err = replies.New(settings)
	return a, err
}

// source is the principal's name, and the namespace of its sessions and deliveries.
func (a *action) source() string { return a.kind + ":" + a.Name }

// principal may prompt its own sessions. It can answer no permission gate, and see no other session.
func (a *action) principal() events.Principal {
	return events.Principal{User: a.source(), Role: events.Driver, Via: replies.Kind}
}

// Replies says where answers go.
func (a *action) Replies() string { return a.describe(replies.Target{}) }

func (a *action) describe(t replies.Target) string {
	var places []string
	if a.sender != nil {
		places = append(places, a.sender.Describe(t))
	}
	if c := a.settings.Chat; c.Platform != "" {
		places = append(places, strings.TrimSuffix(fmt.Sprintf("%s chat %s/%s", c.Platform, c.Chat, c.Thread), "/"))
	}
	return cmp.Or(strings.Join(places, " and "), "the log only")
}

// Plan is what a delivery would do.
type Plan struct {
	Event string `json:"event,omitempty"`
	// Ignored, if set, is why it does nothing. The fields below are then empty.
	Ignored string `json:"ignored,omitempty"`
	// ID is empty if the delivery names none.
	ID           string `json:"input_id,omitempty"`
	Conversation string `json:"conversation_id,omitempty"`
	Text         string `json:"prompt,omitempty"`
	// Missing are the fields that the prompt asks for, and the payload lacks.
	Missing []string `json:"missing_fields,omitempty"`
	Reply   string   `json:"reply_to,omitempty"`

	parts   []string // of the conversation's id
	title   string
	literal bool
	// instructions is how many bytes at the start of Text are those.
	instructions int
	target       replies.Target
	// signed identifies the signed material, where that may come only once.
	signed string
	// body is a digest of the payload, if reusing the id for another is the sender's mistake.
	body string
}

// complete adds the prompt and the reply target to a plan that has its id and conversation.
func (a *action) complete(plan Plan, p payloads.Payload) (_ Plan, err error) {
	plan.Conversation = strings.Join(plan.parts, "/")
	plan.Text, plan.Missing = a.prompt.Render(p)
	if strings.TrimSpace(plan.Text) == "" {
		return plan, events.ErrInvalid.With("the prompt is empty, because these fields are blank or missing: %s",
			cmp.Or(strings.Join(plan.Missing, ", "), events.Cut(a.settings.Prompt, 200)))
	}
	if standing := strings.TrimSpace(a.settings.Instructions); standing != "" {
		// The owner takes them out again. An older one passes them on with the prompt.
		plan.instructions = len(standing) + len("\n\n")
		plan.title = events.Cut(strings.Join(strings.Fields(events.Cut(plan.Text, 400)), " "), 80)
		plan.Text = standing + "\n\n" + plan.Text
	}
	switch size := len(plan.Text); {
	case a.settings.DeliverOnly && (size > events.MaxAnnouncement || len(toJSON(plan.Text)) > events.MaxInline-1<<10):
		return plan, events.ErrTooLarge.With("the text is %d bytes; the limit with deliver_only is %d",
			size, events.MaxAnnouncement)
	case size > a.maxPrompt:
		return plan, events.ErrTooLarge.With("the prompt is %d bytes; the limit is %d (limits.prompt)",
			size, a.maxPrompt)
	}
	plan.target = replies.Target{Source: a.source(), Conversation: plan.Conversation, Quiet: a.sender == nil}
	if a.sender != nil {
		plan.target, err = a.sender.Aim(p, plan.target)
	}
	plan.Reply = a.describe(plan.target)
	return plan, err
}

// spec describes the session for a plan that has an id. Its key is a digest of
// a list, so no id can pass for one of another kind, route or number of parts.
func (a *action) spec(plan Plan) events.Spec {
	s := a.settings
	kind := "conversation"
	parts := plan.parts
	switch {
	case len(parts) > 0:
	case s.DeliverOnly:
		// With no agent there is no context to keep apart, so each receiver needs only one session.
		kind, parts = "receiver", []string{plan.target.URL, plan.target.Repo, plan.target.Number}
	default:
		kind, parts = "delivery", []string{plan.ID}
	}
	return events.Spec{
		Key:   a.source() + "/" + kind + "/" + events.Digest(toJSON(parts)),
		Agent: s.Agent, Workspace: s.Workspace, Pool: s.Pool, OnLost: cmp.Or(s.OnLost, events.OnLostDiscard),
		Runner:    s.Runner,
		OwnFolder: s.Workspace == "", Unattended: s.Gates == "deny" || s.Gates == "" && s.Chat.Platform == "",
	}
}

// toJSON ends with a newline. Stored keys and ids are digests of it, so that stays.
func toJSON(v any) []byte { return append(plain.JSON(v), '\n') }
