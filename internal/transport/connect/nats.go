// Package connect opens connections to NATS: to the servers that a
// configuration names, or to the `belay up` that runs on a data folder.
package connect

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config/setting"
)

// Options are those that every one of Belay's connections has.
func Options(name string) []nats.Option {
	return []nats.Option{
		nats.Name(name),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// A frozen server must be left well within the takeover grace.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2),
		// Writes fail while disconnected, and are retried by whoever knows that to be safe.
		nats.ReconnectBufSize(-1),
		// Slow consumers and the like are recovered from where they matter.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
}

// Configured connects to the servers in cfg.
func Configured(cfg setting.Servers, name string, more ...nats.Option) (*nats.Conn, error) {
	options := Options(name)
	if cfg.User != "" {
		password, err := setting.NewSecret(cfg.Password).Resolve()
		if err != nil {
			return nil, err
		}
		options = append(options, nats.UserInfo(cfg.User, password))
	}
	if cfg.Credentials != "" {
		options = append(options, nats.UserCredentials(cfg.Credentials))
	}
	if cfg.TLSCA != "" {
		options = append(options, nats.RootCAs(cfg.TLSCA))
	}
	if cfg.TLSCert != "" {
		options = append(options, nats.ClientCert(cfg.TLSCert, cfg.TLSKey))
	}
	nc, err := nats.Connect(cfg.URL, append(options, more...)...)
	if err != nil {
		// The URL stays out of the message: it may hold a password.
		return nil, fmt.Errorf("%w: %w",
			events.ErrUnavailable.With("cannot connect to the NATS servers in nats.url"), err)
	}
	return nc, nil
}

// Away reports whether connecting failed for a reason that waiting may cure: a
// server that is down, frozen, not yet in DNS, or behind a proxy that hangs up.
// Wrong credentials and certificates are not among them.
func Away(err error) bool {
	op, network := errors.AsType[*net.OpError](err)
	_, lookup := errors.AsType[*net.DNSError](err)
	return network && op.Op != "remote error" || lookup || // a TLS alert is a "remote error"
		errors.Is(err, nats.ErrNoServers) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
