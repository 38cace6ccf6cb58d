package antigravity

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

const (
	callTimeout = 30 * time.Second
	maxMessage  = 256 << 20
)

type object = map[string]any

// client uses a bare transport, so no proxy or redirect can take the token off
// the loopback address.
type client struct {
	address, token string
	transport      *http.Transport
}

func newClient(address, token string) *client {
	// agy makes its own certificate at each start.
	return &client{address, token, &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
}

func (c *client) close() { c.transport.CloseIdleConnections() }

// refusal is agy's own answer to a call. After any other error, the call may
// or may not have taken effect.
type refusal struct {
	method, message string
	status          int
}

func (r *refusal) Error() string {
	return fmt.Sprintf("agy refused %s with status %d: %s", r.method, r.status, r.message)
}

func refused(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok || unauthenticated(err)
}

func unauthenticated(err error) bool { return errors.Is(err, events.ErrAgentLogin) }

// notRegistered says only that no gate is open at the address that was named.
func notRegistered(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(strings.ToLower(r.message), "input not registered")
}

func (c *client) post(ctx context.Context, method, contentType string, body []byte) (io.ReadCloser, error) {
	url := "https://" + c.address + "/exa.language_server_pb.LanguageServerService/" + method
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", contentType)
	if c.token != "" {
		req.Header.Set("X-Codeium-Csrf-Token", c.token)
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach agy at %s: %w", c.address, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	var fault struct{ Message string }
	_ = json.Unmarshal(text, &fault) // Not every refusal is JSON.
	message := cmp.Or(fault.Message, strings.TrimSpace(string(text)))
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		return nil, events.ErrAgentLogin.With(
			"agy refused the token (%s); it must be the one that agy was given with --csrf_token", message)
	}
	return nil, &refusal{method, message, resp.StatusCode}
}

func (c *client) call(ctx context.Context, method string, request object, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	body, err := c.post(ctx, method, "application/json", data)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err = io.ReadAll(io.LimitReader(body, maxMessage))
	if err == nil && reply != nil {
		err = json.Unmarshal(data, reply)
	}
	if err != nil {
		return fmt.Errorf("cannot read agy's reply to %s: %w", method, err)
	}
	return nil
}

// steps reads a whole conversation.
func (c *client) steps(ctx context.Context, cascade string) ([]step, error) {
	var reply struct{ Steps []step }
	err := c.call(ctx, "GetCascadeTrajectorySteps", object{"cascadeId": cascade}, &reply)
	for i := range reply.Steps {
		reply.Steps[i].locate(cascade, i)
	}
	return reply.Steps, err
}

// summary is a conversation's line in agy's list.
type summary struct {
	Status, Summary    string
	TrajectoryMetadata struct{ RootConversationID string }
}

func (s summary) running() bool { return strings.HasSuffix(s.Status, "_RUNNING") }

// family returns the summaries of a conversation and its sub-agents.
func (c *client) family(ctx context.Context, root string) (map[string]summary, error) {
	var reply struct{ TrajectorySummaries map[string]summary }
	err := c.call(ctx, "GetAllCascadeTrajectories", object{}, &reply)
	for id, s := range reply.TrajectorySummaries {
		if id != root && s.TrajectoryMetadata.RootConversationID != root {
			delete(reply.TrajectorySummaries, id)
		}
	}
	return reply.TrajectorySummaries, err
}

// answer delivers a verdict. agy routes it by address alone.
func (c *client) answer(ctx context.Context, to address, r response) error {
	interaction := struct {
		TrajectoryID string `json:"trajectoryId"`
		StepIndex    int    `json:"stepIndex"`
		response
	}{to.trajectory, to.index, r}
	return c.call(ctx, "HandleCascadeUserInteraction", object{"cascadeId": to.cascade, "interaction": interaction}, nil)
}

// stream passes on each update's steps until the stream ends. The reason does
// not matter, since polling alone is correct.
func (c *client) stream(ctx context.Context, cascade string, each func([]step)) {
	request, _ := json.Marshal(object{"conversationId": cascade})
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)
	body, err := c.post(ctx, "StreamAgentStateUpdates", "application/connect+json", frame)
	if err != nil {
		return
	}
	defer body.Close()
	for {
		var head [5]byte
		if _, err := io.ReadFull(body, head[:]); err != nil || head[0] != 0 {
			return
		}
		data, err := io.ReadAll(io.LimitReader(body, min(int64(binary.BigEndian.Uint32(head[1:])), maxMessage)))
		var message struct {
			Update struct {
				MainTrajectoryUpdate struct{ StepsUpdate struct{ Steps []step } }
			}
		}
		if err != nil || json.Unmarshal(data, &message) != nil {
			return
		}
		steps := message.Update.MainTrajectoryUpdate.StepsUpdate.Steps
		for i := range steps {
			steps[i].locate(cascade, 0)
		}
		each(steps)
	}
}
