package fakeagy

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

type object = map[string]any

// call has the fields of every method. Any others are dropped, as agy drops them.
type call struct {
	CascadeID, ConversationID, Source string
	Items                             []struct{ Text string }
	CascadeConfig                     struct{ PlannerConfig struct{ PlanModel string } }
	Interaction                       interaction
}

type interaction struct {
	TrajectoryID string `json:"trajectoryId,omitempty"`
	StepIndex    int    `json:"stepIndex,omitempty"`
	Permission   *struct {
		Allow bool `json:"allow,omitempty"`
	} `json:"permission,omitempty"`
	AskQuestion *struct {
		Responses []struct {
			Question string   `json:"question"`
			Selected []string `json:"selectedOptionIds,omitempty"`
			WriteIn  string   `json:"writeInResponse,omitempty"`
		} `json:"responses,omitempty"`
	} `json:"askQuestion,omitempty"`
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_, _ = w.Write(encode(object{"code": code, "message": message}))
}

var errNoMethod = errors.New("no such method")

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	method, ok := strings.CutPrefix(r.URL.Path, "/exa.language_server_pb.LanguageServerService/")
	body, _ := io.ReadAll(r.Body)
	var c call
	switch token := r.Header.Get("X-Codeium-Csrf-Token"); {
	case !ok || r.Method != http.MethodPost:
		http.NotFound(w, r)
	case s.Token != "" && token == "":
		refuse(w, http.StatusUnauthorized, "unauthenticated", "missing CSRF token")
	case s.Token != "" && token != s.Token:
		refuse(w, http.StatusForbidden, "permission_denied", "invalid CSRF token")
	case method == "StreamAgentStateUpdates" && r.Header.Get("Content-Type") == "application/connect+json":
		s.stream(r.Context(), w, body)
	case r.Header.Get("Content-Type") != "application/json":
		w.WriteHeader(http.StatusUnsupportedMediaType)
	case json.Unmarshal(body, &c) != nil:
		refuse(w, http.StatusBadRequest, "invalid_argument", "the body is not the method's JSON")
	default:
		switch reply, err := s.apply(method, c); {
		case errors.Is(err, errNoMethod):
			http.NotFound(w, r)
		case err != nil:
			refuse(w, http.StatusInternalServerError, "unknown", err.Error()) // The code is a guess.
		default:
			_, _ = w.Write(reply)
		}
	}
}

func (s *Server) apply(method string, c call) ([]byte, error) {
	defer s.lock()()
	s.calls = append(s.calls, method)
	var fault Fault
	if queue := s.faults[method]; len(queue) > 0 {
		fault, s.faults[method] = queue[0], queue[1:]
	}
	switch {
	case fault.Refuse != "":
		return nil, errors.New(fault.Refuse)
	case fault.DropRequest:
		panic(http.ErrAbortHandler)
	case fault.Expire:
		s.expire(fault.Retry)
	}
	reply, err := s.handle(method, c)
	if fault.DropReply {
		panic(http.ErrAbortHandler)
	}
	return encode(reply), err
}

func (s *Server) handle(method string, c call) (object, error) {
	switch method {
	case "Heartbeat":
		return object{}, nil
	case "GetAvailableModels":
		if !s.listed {
			s.listed = true
			return object{}, nil
		}
		return object{"response": object{"models": object{
			"fast": object{"model": "MODEL_PLACEHOLDER_M18", "displayName": "Fast One"},
			"wise": object{"model": "MODEL_PLACEHOLDER_M20", "displayName": "Wise One", "recommended": true},
		}}}, nil
	case "StartCascade":
		if c.Source == "" {
			return nil, errors.New("source is required")
		}
		return object{"cascadeId": s.newCascade(cmp.Or(c.CascadeID, newID()), "").ID}, nil
	case "GetAllCascadeTrajectories":
		all := object{}
		for id, conversation := range s.cascades {
			all[id] = conversation.summary()
		}
		return object{"trajectorySummaries": all}, nil
	case "GetConversationMetadata", "GetCascadeTrajectorySteps", "SendUserCascadeMessage", "HandleCascadeUserInteraction", "CancelCascadeSteps":
		if method == "GetConversationMetadata" {
			c.CascadeID = c.ConversationID
		}
		if conversation := s.cascades[c.CascadeID]; conversation != nil {
			return s.handleIn(conversation, method, c)
		}
		return nil, errors.New("trajectory not found")
	}
	return nil, errNoMethod
}

func (s *Server) handleIn(in *cascade, method string, c call) (object, error) {
	switch method {
	case "GetConversationMetadata":
		return object{"metadata": object{"rootConversationId": in.Root}}, nil
	case "GetCascadeTrajectorySteps":
		if len(in.Steps) > 0 {
			return object{"steps": in.Steps}, nil
		}
	case "SendUserCascadeMessage":
		switch model := c.CascadeConfig.PlannerConfig.PlanModel; {
		case !strings.HasPrefix(model, "MODEL_"):
			return nil, errors.New("neither PlanModel nor RequestedModel specified")
		case in.turn != nil || len(c.Items) == 0:
			return nil, errors.New("the conversation is busy, or the message is empty") // A guess.
		default:
			s.begin(in, c.Items[0].Text, model)
		}
	case "HandleCascadeUserInteraction":
		i := c.Interaction
		if i.TrajectoryID != in.Trajectory || i.StepIndex < 0 || i.StepIndex >= len(in.Steps) || !in.Steps[i.StepIndex].is("WAITING") {
			return nil, fmt.Errorf("%s for step %d", cmp.Or(s.NotRegistered, "input not registered"), i.StepIndex)
		}
		in.turn.answer(in.Steps[i.StepIndex], i)
	case "CancelCascadeSteps":
		if t := in.turn; t != nil && len(t.gates) == 0 { // It has no effect on a gate.
			t.cancel()
			s.until(func() bool { return in.turn != t })
		}
	}
	return object{}, nil
}

// stream replays the steps and then sends those that change, each frame in two writes.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, body []byte) {
	send := func(flag byte, message []byte) {
		frame := append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message))), message...)
		for _, part := range [][]byte{frame[:3], frame[3:]} {
			_, _ = w.Write(part)
			_ = http.NewResponseController(w).Flush()
		}
	}
	var c call
	if len(body) < 5 || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-5 || json.Unmarshal(body[5:], &c) != nil || s.NoStream {
		send(2, encode(object{"error": object{"code": "invalid_argument"}}))
		return
	}
	defer context.AfterFunc(ctx, func() { s.lock()() })()
	sent, status := map[int]string{}, ""
	for {
		var steps []json.RawMessage
		s.mu.Lock()
		in := s.cascades[c.ConversationID]
		s.until(func() bool {
			for i := 0; in != nil && i < len(in.Steps); i++ {
				if data := in.Steps[i].stripped(); string(data) != sent[i] {
					sent[i], steps = string(data), append(steps, data)
				}
			}
			return in == nil || ctx.Err() != nil || len(steps) > 0 || in.status() != status
		})
		over := s.closed || in == nil || ctx.Err() != nil
		if !over {
			status = in.status()
		}
		if s.mu.Unlock(); over {
			return
		}
		send(0, encode(object{"update": object{
			"conversationId": in.ID, "trajectoryId": in.Trajectory, "status": status,
			"mainTrajectoryUpdate": object{"stepsUpdate": object{"steps": steps}},
		}}))
	}
}
