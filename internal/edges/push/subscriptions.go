package push

import (
	"context"
	"crypto/ecdh"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/allowlist"
)

const maxEndpoint = 2 << 10

// ErrNotAllowed says that a subscription's address is not one that Belay may call.
var ErrNotAllowed = &events.Error{Code: "push_not_allowed", Message: "the address is not a push service's"}

// PushSubscription is what a browser's object of that name gives as JSON.
type PushSubscription struct {
	Endpoint string   `json:"endpoint"`
	Keys     PushKeys `json:"keys"`
	// ExpirationTime is ignored: the service says when a subscription has ended.
	ExpirationTime *float64 `json:"expirationTime,omitempty"`
}

// PushKeys are in base64url.
type PushKeys struct {
	P256DH string `json:"p256dh"`
	Auth   string `json:"auth"`
}

func (k PushKeys) decode() (browser *ecdh.PublicKey, auth []byte, err error) {
	point, err := base64url.DecodeString(strings.TrimRight(k.P256DH, "="))
	if err == nil {
		browser, err = ecdh.P256().NewPublicKey(point)
	}
	if err != nil {
		return nil, nil, events.ErrInvalid.With("keys.p256dh is not an uncompressed P-256 point in base64url")
	}
	auth, err = base64url.DecodeString(strings.TrimRight(k.Auth, "="))
	if err != nil || len(auth) != authSize {
		return nil, nil, events.ErrInvalid.With("keys.auth is not %d bytes in base64url", authSize)
	}
	return browser, auth, nil
}

// subscription is stored under its endpoint, so a browser has one however often it signs in.
type subscription struct {
	Endpoint string   `json:"endpoint"`
	Keys     PushKeys `json:"keys"`
	// Token is the id of the sign-in that it ends with, and User is whose that is.
	Token   string    `json:"token"`
	User    string    `json:"user"`
	UserID  string    `json:"user_id,omitempty"`
	Created time.Time `json:"created"`
	// Problem is why the last notification was given up on, until one gets through.
	Problem string `json:"problem,omitempty"`
}

type stored = client.Entry[subscription]

// id names the subscription where its address, which is a secret, may not be.
func (s subscription) id() string { return events.Digest([]byte(s.Endpoint))[:12] }

// PushStatus is how things stand for one sign-in.
type PushStatus struct {
	// PublicKey is the applicationServerKey to subscribe with.
	PublicKey string `json:"public_key"`
	// Endpoint is that of the sign-in's subscription, if it has one.
	Endpoint string `json:"endpoint,omitempty"`
	// Problem is why its last notification was given up on.
	Problem string `json:"problem,omitempty"`
}

// Status describes the subscription of a token.
func (n *Notifier) Status(ctx context.Context, token string) (PushStatus, error) {
	key, err := n.signingKey(ctx)
	if err != nil {
		return PushStatus{}, err
	}
	public, err := publicHalf(key)
	if err != nil {
		return PushStatus{}, err
	}
	status := PushStatus{PublicKey: public}
	own, err := n.ofToken(ctx, token)
	for _, s := range own {
		status.Endpoint = s.Value.Endpoint
		status.Problem = s.Value.Problem
	}
	return status, err
}

// Subscribe gives a token its one subscription.
func (n *Notifier) Subscribe(ctx context.Context, token string, by events.Principal, given PushSubscription) error {
	if _, err := n.checkEndpoint(given.Endpoint); err != nil {
		return err
	}
	if _, _, err := given.Keys.decode(); err != nil {
		return err
	}
	err := n.subscriptions.Update(ctx, given.Endpoint, func(stored) (subscription, error) {
		return subscription{
			Endpoint: given.Endpoint,
			Keys:     given.Keys,
			Token:    token,
			User:     by.User,
			UserID:   by.UserID,
			Created:  time.Now().UTC(),
		}, nil
	})
	if err != nil {
		return err
	}
	select {
	case n.subscribed <- struct{}{}:
	default:
	}
	return n.dropAllBut(ctx, token, given.Endpoint)
}

// Unsubscribe ends a token's subscription, if it has one.
func (n *Notifier) Unsubscribe(ctx context.Context, token string) error {
	return n.dropAllBut(ctx, token, "")
}

func (n *Notifier) dropAllBut(ctx context.Context, token, endpoint string) error {
	own, err := n.ofToken(ctx, token)
	for _, s := range own {
		if s.Value.Endpoint != endpoint {
			err = errors.Join(err, n.drop(ctx, s))
		}
	}
	return err
}

func (n *Notifier) drop(ctx context.Context, s stored) error {
	return n.subscriptions.Delete(ctx, s.Value.Endpoint, s.Revision)
}

func (n *Notifier) checkEndpoint(address string) (*url.URL, error) {
	if len(address) > maxEndpoint {
		return nil, events.ErrTooLarge.With("the endpoint is %d bytes; the limit is %d", len(address), maxEndpoint)
	}
	u, err := allowlist.ParseURL(address)
	if err != nil {
		return nil, events.ErrInvalid.With("the endpoint %v", err)
	}
	if !n.allow.Admits(u) {
		return nil, ErrNotAllowed.With("%s is not a known push service; the operator can add it to web.push_allow",
			events.Cut(allowlist.Origin(u), 200))
	}
	return u, nil
}

func (n *Notifier) ofToken(ctx context.Context, token string) (own []stored, _ error) {
	for s, err := range n.subscriptions.All(ctx) {
		if err != nil {
			return nil, err
		}
		if s.Value.Token == token {
			own = append(own, s)
		}
	}
	return own, nil
}

// live lists the subscriptions whose sign-ins still stand, and drops the others.
func (n *Notifier) live(ctx context.Context) ([]stored, error) {
	var all []stored
	for s, err := range n.subscriptions.All(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	// A token is stored before its subscription, so reading in this order drops no new one.
	tokens, err := n.operator.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	signedIn := map[string]bool{}
	for _, t := range tokens {
		signedIn[t.ID] = true
	}
	var live []stored
	for _, s := range all {
		if signedIn[s.Value.Token] {
			live = append(live, s)
		} else if err := n.drop(ctx, s); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// noteProblem keeps what the subscriber is shown true. It leaves a subscription that has changed meanwhile.
func (n *Notifier) noteProblem(ctx context.Context, s stored, problem string) error {
	if s.Value.Problem == problem {
		return nil
	}
	s.Value.Problem = problem
	_, err := n.subscriptions.Put(ctx, s.Value.Endpoint, s.Revision, s.Value)
	if errors.Is(err, client.ErrChanged) {
		return nil
	}
	return err
}
