package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// message is one of chat completions' or Anthropic's.
type message struct {
	Role       string
	Content    content
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

func checkNames(names []string) error {
	for i, name := range names {
		if !validName.MatchString(name) || slices.Contains(names[:i], name) {
			return fmt.Errorf("the tool name %q is malformed or repeated", name)
		}
	}
	return nil
}

// ledger holds a history to the rule that each call has one result, directly after it.
type ledger struct{ seen, open []string }

func (l *ledger) call(id string) error {
	if !validName.MatchString(id) || slices.Contains(l.seen, id) {
		return fmt.Errorf("the call id %q is malformed or repeated", id)
	}
	l.seen, l.open = append(l.seen, id), append(l.open, id)
	return nil
}

func (l *ledger) result(id string) error {
	i := slices.Index(l.open, id)
	if i < 0 {
		return fmt.Errorf("the result for %q follows no such call", id)
	}
	l.open = slices.Delete(l.open, i, i+1)
	return nil
}

func (l *ledger) settled() error {
	if len(l.open) > 0 {
		return fmt.Errorf("the calls %q are not followed at once by their results", l.open)
	}
	return nil
}

func checkChat(messages []message) (err error) {
	var l ledger
	for _, m := range messages {
		if m.Role == "tool" {
			err = errors.Join(err, l.result(m.ToolCallID))
			continue
		}
		if err = errors.Join(err, l.settled()); m.Content == nil && len(m.ToolCalls) == 0 {
			err = errors.Join(err, errors.New("a message has neither content nor calls"))
		}
		for _, call := range m.ToolCalls {
			if err = errors.Join(err, l.call(call.ID), checkNames([]string{call.Function.Name})); !json.Valid([]byte(call.Function.Arguments)) {
				err = errors.Join(err, errors.New("a call's arguments are not JSON"))
			}
		}
	}
	return errors.Join(err, l.settled())
}

// checkAnthropic treats neighbours of one role as one message, as the API does.
func checkAnthropic(messages []message) (err error) {
	var l ledger
	for i, m := range messages {
		if m.Role == "assistant" && (i == 0 || messages[i-1].Role != m.Role) {
			err = errors.Join(err, l.settled())
		}
		if len(m.Content) == 0 && m.Role != "system" {
			err = errors.Join(err, errors.New("a message is empty"))
		}
		for _, b := range m.Content {
			switch {
			case b.Type == "tool_use":
				err = errors.Join(err, l.call(b.ID))
			case b.Type == "tool_result":
				err = errors.Join(err, l.result(b.ToolUseID))
			case m.Role == "user":
				err = errors.Join(err, l.settled())
			}
			err = errors.Join(err, checkBlock(b))
		}
		if last := len(m.Content) - 1; last >= 0 && m.Content[last].Type == "thinking" {
			err = errors.Join(err, errors.New("a message ends with thinking"))
		}
	}
	return errors.Join(err, l.settled())
}

func checkBlock(b block) error {
	_, isObject := b.Input.(object)
	switch {
	case b.Type == "text" && strings.TrimSpace(b.Text) == "":
		return errors.New("a text block is blank")
	case b.Type == "thinking" && !strings.HasPrefix(b.Signature, thoughtSignature):
		return errors.New("a thinking block has an invalid signature")
	case b.Type == "tool_use" && !isObject:
		return errors.New("a call's input is not an object")
	case b.Type == "image" && b.Source.MediaType != http.DetectContentType(b.Source.Data):
		return errors.New("an image does not match its media type")
	}
	return nil
}
