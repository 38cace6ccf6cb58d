package process

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
)

// dial connects a runner to NATS, and waits out servers that are away.
func dial(s settings, id string) (*nats.Conn, error) {
	options := []nats.Option{
		// An idle runner does nothing. It finds a failed server by missing its owner.
		nats.PingInterval(time.Hour),
		nats.CustomReconnectDelay(reconnectDelay),
		nats.ReconnectHandler(func(nc *nats.Conn) {
			streams.NewRunnerNetwork(nc).Seek(context.Background(), s.At, id)
		}),
	}
	if s.NATS.URL != "" {
		d := &embeddedDialer{dataDir: s.DataDir, url: s.NATS.URL, token: s.NATS.Token}
		options = append(options, nats.SetCustomDialer(d), nats.TokenHandler(func() string { return d.token }))
		return nats.Connect(s.NATS.URL, append(connect.Options(name), options...)...)
	}
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for began := time.Now(); ; time.Sleep(pause.Next()) {
		nc, err := connect.Configured(s.NATS.Servers, name, options...)
		if !connect.Away(err) || time.Since(began) > startWithin/2 {
			return nc, err
		}
	}
}

// reconnectDelay grows slowly, so that a runner is back soon after a reload, and
// a thousand do not keep the machine busy while Belay is down.
func reconnectDelay(attempts int) time.Duration {
	longest := min(time.Duration(attempts)*20*time.Millisecond, time.Second)
	return (&retry.Backoff{First: longest, Max: longest}).Next()
}

// embeddedDialer is used by one connection, which dials and then asks for the token.
type embeddedDialer struct {
	dataDir    string
	url, token string
	dialled    bool
}

func (d *embeddedDialer) Dial(network, _ string) (net.Conn, error) {
	// What the owner passed is newer than the file at first, and older later.
	if info, err := connect.ReadInfo(d.dataDir); d.dialled && err == nil {
		d.url = info.NATSURL
		d.token = info.NATSToken
	}
	d.dialled = true
	return net.DialTimeout(network, strings.TrimPrefix(d.url, "nats://"), 2*time.Second)
}
