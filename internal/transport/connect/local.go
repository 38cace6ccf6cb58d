package connect

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/internal/retry"
)

const infoFile = "connection.json"

const (
	// reloadWithin is how long a command waits for a reload.
	reloadWithin = time.Minute
	// restartWithin is how long it waits for a running `up` to restart its store, as after
	// a failed write or a compaction. It is short, since a dead one's process id can be reused.
	restartWithin = 10 * time.Second
)

// Info is what `belay up` tells local commands, in connection.json.
type Info struct {
	// URL and Token reach Belay as the operator.
	URL   string `json:"url"`
	Token string `json:"token"`
	// NATSURL and NATSToken reach the embedded server, if `up` has one.
	NATSURL   string `json:"nats_url,omitempty"`
	NATSToken string `json:"nats_token,omitempty"`
	// Servers are those that the file at Config names, otherwise. A password that
	// the file takes from elsewhere is not copied here: only its reference is.
	Servers setting.Servers `json:"nats,omitzero"`
	Config  string          `json:"config,omitempty"`

	// Owner is new with each start and reload. Reloading is set from when this
	// one stops until the next is ready.
	Owner     string `json:"owner,omitempty"`
	Reloading bool   `json:"reloading,omitempty"`

	PID    int    `json:"pid"`
	Pool   string `json:"pool"`
	Limits struct {
		PromptBytes     int `json:"prompt_bytes,omitempty"`
		AttachmentBytes int `json:"attachment_bytes,omitempty"`
		Attachments     int `json:"attachments,omitempty"`
	} `json:"limits"`
	Commands setting.Commands `json:"commands"`
}

// Write replaces a data folder's connection.json in one step. Only its owner can read it.
func (i Info) Write(dataDir string) error {
	data, err := json.MarshalIndent(i, "", "  ")
	if err != nil {
		return err
	}
	temp := filepath.Join(dataDir, infoFile+".new")
	_ = os.Remove(temp) // one left behind might have another mode
	if err := os.WriteFile(temp, append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(temp, filepath.Join(dataDir, infoFile))
}

// RemoveInfo says that `up` is not ready on a data folder.
func RemoveInfo(dataDir string) { _ = os.Remove(filepath.Join(dataDir, infoFile)) }

// ReadInfo reads a data folder's connection.json.
func ReadInfo(dataDir string) (Info, error) {
	var info Info
	data, err := os.ReadFile(filepath.Join(dataDir, infoFile))
	if errors.Is(err, os.ErrNotExist) {
		return info, notRunning(dataDir)
	}
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	return info, err
}

func notRunning(dataDir string) error {
	return events.ErrUnavailable.With("Belay is not running on %s; start it with `belay up`", dataDir)
}

// Local connects to the NATS of the `up` on a data folder. An embedded server
// has a new port and token after each restart, so they are read again at each
// reconnect. A reload is waited out, and so is a restart of the store.
func Local(dataDir string) (*nats.Conn, Info, error) {
	pause := retry.Backoff{First: 10 * time.Millisecond, Max: 100 * time.Millisecond}
	for began := time.Now(); ; time.Sleep(pause.Next()) {
		nc, info, err := dialLocal(dataDir)
		if err == nil && !info.Reloading {
			return nc, info, nil
		}
		now, _ := ReadInfo(dataDir)
		reloading := now.Reloading && alive(now.PID) || now.Owner != info.Owner
		restarting := err != nil && now.NATSURL != "" && alive(now.PID)
		waited := time.Since(began)
		worthWaiting := reloading && waited < reloadWithin || restarting && waited < restartWithin
		if !worthWaiting {
			return nc, info, err
		}
		if err == nil {
			nc.Close()
		}
	}
}

func dialLocal(dataDir string) (*nats.Conn, Info, error) {
	info, err := ReadInfo(dataDir)
	if err != nil {
		return nil, info, err
	}
	if info.Servers.URL != "" {
		nc, err := Configured(info.Servers, "belay")
		return nc, info, err
	}
	if info.NATSURL == "" {
		return nil, info, events.ErrUnsupported.With(
			"the `belay up` on %s is an older one, which does not say where its NATS is; restart it", dataDir)
	}
	d := &localDialer{dataDir: dataDir}
	options := append(Options("belay"), nats.SetCustomDialer(d), nats.TokenHandler(func() string { return d.token }))
	nc, err := nats.Connect(info.NATSURL, options...)
	if err != nil && alive(info.PID) {
		return nil, info, events.ErrUnavailable.With(
			"the store on %s does not answer. If process %d is `belay up`, its log says why; if not, start `belay up`",
			dataDir, info.PID)
	}
	if err != nil {
		return nil, info, notRunning(dataDir)
	}
	return nc, info, nil
}

// localDialer is used by one connection, which dials and then asks for the token.
type localDialer struct {
	dataDir, token string
}

func (d *localDialer) Dial(network, _ string) (net.Conn, error) {
	info, err := ReadInfo(d.dataDir)
	if err != nil {
		return nil, err
	}
	d.token = info.NATSToken
	return net.DialTimeout(network, strings.TrimPrefix(info.NATSURL, "nats://"), 2*time.Second)
}
