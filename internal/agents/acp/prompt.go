package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/transcript"
)

const (
	// historyBytes of the log prime an agent: at most some 64,000 tokens.
	historyBytes = 256 << 10
	// commandsWait is how long a new agent gets to list its commands, when a
	// turn depends on them.
	commandsWait = 3 * time.Second
)

func textBlock(text string) object { return object{"type": "text", "text": text} }

// disarm keeps text from reading as a command. ACP has no flag for that, and
// agents look at the first character that shows.
func disarm(text string) string {
	shown := strings.TrimLeftFunc(text, unseen)
	if strings.IndexAny(shown, "/$!") == 0 {
		return "Message: " + text
	}
	return text
}

// compose returns the prompt's blocks, with the person's text last. There are
// none if the turn needs nothing of the agent.
func (a *agent) compose(ctx context.Context, t agents.Turn) ([]object, error) {
	if err := errors.Join(a.refuseUnsafeCommand(t.Prompt), a.turnAllowAllOff(ctx)); err != nil {
		return nil, err
	}
	text := t.Prompt.Text
	command := false
	if t.Prompt.Literal {
		text = disarm(text)
	}
	if t.Kind == events.KindCompress {
		name := a.findCommand(ctx, "compact", "compress")
		if name == "" {
			return nil, events.ErrUnsupported.With("%s has no command to compress its context", a.config.Name)
		}
		text = strings.TrimSpace("/" + name + " " + text)
		command = true
	}

	var blocks []object
	if a.fresh {
		history, err := a.launch.Host.History(ctx, historyBytes)
		if err != nil {
			return nil, fmt.Errorf("reading the earlier turns: %w", err)
		}
		retold := transcript.Of(history)
		if rest, ok := strings.CutPrefix(text, "/"); ok && retold != "" && !command {
			command = a.findCommand(ctx, rest[:strings.IndexAny(rest+" ", " \t\r\n")]) != ""
		}
		switch {
		case retold == "":
		case t.Kind == events.KindCompress:
			a.notice("nothing_to_compress", "%s has a new session, with nothing in it to compress. It gets the recent turns with the next prompt.", a.config.Name)
			return nil, nil
		case !command:
			blocks = append(blocks, textBlock(retold))
			blocks = append(blocks, a.earlierAttachments(ctx, history)...)
		}
		// An agent sees a command only at the start of a prompt, so the
		// transcript waits for the next one.
		if retold == "" || !command {
			a.expectAttach(retold != "")
		}
	}
	files, err := a.attachments(ctx, t.Prompt.Attachments)
	if err != nil {
		return nil, err
	}
	blocks = append(blocks, files...)
	if text != "" || len(t.Prompt.Attachments) == 0 {
		blocks = append(blocks, textBlock(text))
	}
	a.defuse(blocks)
	return blocks, nil
}

// expectAttach is called as the first prompt goes. If that fails, the agent is closed.
func (a *agent) expectAttach(primed bool) {
	a.order.Lock()
	defer a.order.Unlock()
	a.fresh = false
	a.primed = primed
	a.attach = &events.AgentAttached{Primed: primed}
}

// quotesTranscript reports whether a title is only the first words of a transcript.
func quotesTranscript(title string) bool {
	opening := transcript.Of([]events.Turn{{Summary: "."}})
	return strings.HasPrefix(title, opening[:30])
}

// findCommand returns the first of names that the agent has a command for.
func (a *agent) findCommand(ctx context.Context, names ...string) string {
	select {
	case <-a.listed:
	case <-time.After(commandsWait):
	case <-ctx.Done():
	}
	a.order.Lock()
	defer a.order.Unlock()
	for _, name := range names {
		if slices.ContainsFunc(a.commands, func(c events.AgentCommand) bool { return c.Name == name }) {
			return name
		}
	}
	return ""
}
