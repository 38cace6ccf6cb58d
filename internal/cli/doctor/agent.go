package doctor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner/workspace"
)

// checkAgent starts an agent in an empty folder, and allows it nothing.
func checkAgent(ctx context.Context, name string, driver agents.Driver, prompt bool) Finding {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	check := "agent " + name
	mend := "check its command and env under [agents." + name + "]; docs/agents.md has each preset's needs"
	dir, err := os.MkdirTemp("", "belay-doctor")
	if err != nil {
		return finding(check, "", err, "make the temporary folder writable")
	}
	defer os.RemoveAll(dir)
	dir = cmp.Or(workspace.Resolve(dir, []string{dir})[0].Resolved, dir) // as a session's is

	good := "starts"
	agent, err := driver.Start(ctx, agents.Launch{Session: "doctor", Workspace: dir, Host: refuser{}})
	if err == nil {
		defer agent.Close()
		if prompt {
			good = "starts and answers"
			err = agent.Run(ctx, agents.Turn{
				Generation: 1,
				Kind:       events.KindSubmit,
				Prompt:     events.Prompt{Text: "Reply with the word ok."},
			})
		}
	}
	switch {
	case errors.Is(err, events.ErrDenied):
		err = nil
	case errors.Is(err, events.ErrAgentLogin), errors.Is(err, events.ErrUnsupported):
		mend = "" // the message says how to log in, or what the sandbox lacks
	}
	return finding(check, good, err, mend)
}

// refuser is a host with no session behind it, and its gate.
type refuser struct{}

func (refuser) Emit(events.Body) error                                { return nil }
func (refuser) Sync(context.Context) error                            { return nil }
func (refuser) Ask(agents.Request) agents.Gate                        { return refuser{} }
func (refuser) RequestTurn() func()                                   { return func() {} }
func (refuser) Afford(context.Context) error                          { return nil }
func (refuser) Steering(context.Context) ([]events.Prompt, error)     { return nil, nil }
func (refuser) History(context.Context, int) ([]events.Turn, error)   { return nil, nil }
func (refuser) Load(context.Context, events.Blob) ([]byte, error)     { return nil, events.ErrNotFound }
func (refuser) Save(_ context.Context, b []byte) (events.Blob, error) { return events.BlobOf(b), nil }
func (refuser) Withdraw(string)                                       {}
func (refuser) Delivered()                                            {}

func (refuser) Wait(context.Context) (events.Resolution, error) {
	return events.Resolution{Answer: events.Answer{Verdict: events.Deny}, Rule: "belay doctor"}, nil
}
