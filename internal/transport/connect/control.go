package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
)

// ErrNoControl says that the running `up` is too old to be told anything.
var ErrNoControl = errors.New("the running Belay is from before `reload` and `down`; stop it with Ctrl-C or SIGTERM")

// Control is what `belay up` does for the commands that steer it. Neither method may block.
type Control interface {
	// Reload calls answer with why it refuses, or with nil just before it reloads.
	Reload(answer func(refusal error))
	Down()
}

// unchanged ends each refusal.
const unchanged = "Nothing has changed."

type controlAnswer struct {
	Refusal string `json:"refusal,omitempty"`
	// Config says that the fault is in the configuration.
	Config bool `json:"config,omitempty"`
}

func controlSubject(info Info) string { return "belay.up." + info.Owner }

// ServeControl hears the commands for the `up` that info describes, until nc is closed.
func ServeControl(nc *nats.Conn, info Info, control Control) error {
	_, err := nc.Subscribe(controlSubject(info), func(m *nats.Msg) {
		answer := func(refusal error) {
			var a controlAnswer
			if refusal != nil {
				a.Refusal = refusal.Error()
				_, a.Config = errors.AsType[*setting.Error](refusal)
			}
			_ = m.Respond(plain.JSON(a))
			_ = nc.FlushTimeout(time.Second) // the server may be about to stop
		}
		switch string(m.Data) {
		case "reload":
			control.Reload(answer)
		case "down":
			answer(nil)
			control.Down()
		}
	})
	return err
}

// Down tells the `up` on a data folder to stop, and does not wait for that.
func Down(ctx context.Context, dataDir string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := tell(ctx, dataDir, "down")
	return err
}

// Reload returns once the `up` on a data folder has reloaded. If its
// configuration is wrong, the error is a [*setting.Error].
func Reload(ctx context.Context, dataDir string) error {
	before, err := tell(ctx, dataDir, "reload")
	if err != nil {
		return err
	}
	pause := retry.Backoff{First: 5 * time.Millisecond, Max: 100 * time.Millisecond}
	for {
		now, err := ReadInfo(dataDir)
		switch {
		case err == nil && now.Owner != before.Owner:
			return nil
		case err != nil || !alive(before.PID):
			return errors.New("the new program did not start, and its output says why; agents go on for owner.adopt_within")
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

func tell(ctx context.Context, dataDir, what string) (Info, error) {
	nc, info, err := Local(dataDir)
	if err != nil {
		return info, err
	}
	defer nc.Close()
	if info.Owner == "" {
		return info, ErrNoControl
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nc.SetDisconnectErrHandler(func(*nats.Conn, error) { time.AfterFunc(time.Second, cancel) })
	reply, err := nc.RequestWithContext(ctx, controlSubject(info), []byte(what))
	if err != nil {
		return info, fmt.Errorf("the running Belay did not answer: %w", err)
	}
	var answer controlAnswer
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil || answer.Refusal == "":
		return info, err
	case answer.Config:
		return info, fmt.Errorf("%w\n%s", &setting.Error{Err: errors.New(answer.Refusal)}, unchanged)
	}
	return info, fmt.Errorf("%s\n%s", answer.Refusal, unchanged)
}

func alive(pid int) bool {
	p, err := os.FindProcess(pid)
	return err == nil && !errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
