// Package login gives a command line a token when a person approves that in a
// browser, which may be on another machine. It is the device flow of RFC 8628.
//
// The command line gets a code to show and a secret to keep, and only their hashes
// are stored, so any edge can take any step. No link carries the code: whoever
// approves has had to type it. The token is made when it is collected, once.
package login

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/wire"
)

// Lifetime is how long a login waits for its answer.
const Lifetime = 10 * time.Minute

// Request is what a person is shown of a login.
type Request struct {
	// Machine is the asker's own word, and Address is where the edge heard it from.
	Machine string
	Address string
	Asked   time.Time
}

type record struct {
	Key     string    `json:"key"`
	Hash    string    `json:"hash"`
	Machine string    `json:"machine"`
	Address string    `json:"address"`
	Asked   time.Time `json:"asked"`
	// Browser is the id of the token that answered.
	Browser   string `json:"browser,omitempty"`
	Approved  bool   `json:"approved,omitempty"`
	Collected bool   `json:"collected,omitempty"`
}

// live is false for a record that is not there.
func (r record) live() bool { return time.Since(r.Asked) < Lifetime }

var (
	errBadCode = events.ErrNotFound.With("that code is wrong, used or expired; run `belay login` again for a new one")
	errWaiting = errors.New("nobody has answered")
)

// Logins is one edge's way to the logins that wait. It is safe for concurrent use.
type Logins struct {
	operator *client.Client
	records  client.KV[record]
	// Anyone may start a login, so starts bounds what strangers can have stored.
	starts *rate.Limiter
	sweeps rate.Sometimes
}

// New takes an admin's client on NATS.
func New(operator *client.Client) (*Logins, error) {
	// A repair that ends all tokens clears this bucket too.
	records, err := client.Bucket[record](operator, "pairing", "logins")
	if err != nil {
		return nil, err
	}
	return &Logins{
		operator: operator,
		records:  records,
		starts:   rate.NewLimiter(rate.Every(time.Second), 60),
		sweeps:   rate.Sometimes{Interval: time.Minute},
	}, nil
}

// Start stores a login.
func (l *Logins) Start(ctx context.Context, machine, address string) (wire.LoginTicket, error) {
	if !l.starts.Allow() {
		return wire.LoginTicket{}, events.ErrQueueFull.With("too many logins have begun just now; try again in a moment")
	}
	var err error
	l.sweeps.Do(func() { err = l.sweep(ctx) })
	if err != nil {
		return wire.LoginTicket{}, err
	}
	ticket := wire.LoginTicket{Code: pairing.NewCode(), Secret: rand.Text()}
	r := record{
		Key:     pairing.Key(ticket.Code),
		Hash:    events.Digest([]byte(ticket.Secret)),
		Machine: label(machine),
		Address: label(address),
		Asked:   time.Now().UTC(),
	}
	_, err = l.records.Put(ctx, r.Key, 0, r)
	return ticket, err
}

// label makes a stranger's text fit to be shown, and to be a token's name.
func label(text string) string {
	return plain.Line(events.Cut(strings.ToValidUTF8(strings.TrimSpace(text), "?"), 64))
}

// sweep allows as long again for edges whose clocks differ.
func (l *Logins) sweep(ctx context.Context) error {
	for e, err := range l.records.All(ctx) {
		if err == nil && time.Since(e.Value.Asked) > 2*Lifetime {
			err = l.records.Delete(ctx, e.Value.Key, e.Revision)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Find returns the login that has a code, if it waits for an answer.
func (l *Logins) Find(ctx context.Context, code string) (Request, error) {
	e, err := l.records.Get(ctx, pairing.Key(code))
	if err != nil {
		return Request{}, err
	}
	r := e.Value
	if !r.live() || r.Browser != "" {
		return Request{}, errBadCode
	}
	return Request{Machine: r.Machine, Address: r.Address, Asked: r.Asked}, nil
}

// Answer approves or denies a login, for the browser that has the token of that id.
// The first answer wins.
func (l *Logins) Answer(ctx context.Context, code, browserID string, approve bool) error {
	return l.records.Update(ctx, pairing.Key(code), func(e client.Entry[record]) (record, error) {
		r := e.Value
		repeat := r.Browser == browserID && r.Approved == approve
		if !r.live() || r.Browser != "" && !repeat {
			return r, errBadCode
		}
		r.Browser = browserID
		r.Approved = approve
		return r, nil
	})
}

// Collect returns an approved login's token, and an empty result while it waits.
func (l *Logins) Collect(ctx context.Context, ticket wire.LoginTicket) (wire.LoginResult, error) {
	var r record
	hash := events.Digest([]byte(ticket.Secret))
	err := l.records.Update(ctx, pairing.Key(ticket.Code), func(e client.Entry[record]) (record, error) {
		r = e.Value
		switch {
		case subtle.ConstantTimeCompare([]byte(r.Hash), []byte(hash)) != 1 || r.Collected || !r.live():
			return r, errBadCode
		case r.Browser == "":
			return r, errWaiting
		case !r.Approved:
			return r, events.ErrForbidden.With("the login was denied in the browser")
		}
		r.Collected = true
		return r, nil
	})
	if errors.Is(err, errWaiting) {
		return wire.LoginResult{}, nil
	}
	if err != nil {
		return wire.LoginResult{}, err
	}
	token, secret, err := l.operator.LogIn(ctx, r.Browser, r.Machine)
	return wire.LoginResult{Token: secret, Expires: token.Expires}, err
}
