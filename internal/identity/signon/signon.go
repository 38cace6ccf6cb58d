// Package signon asks an OpenID Connect provider who a person is, by the
// authorization code flow with PKCE. It stores nothing: all that one attempt needs
// follows from a secret that the browser keeps, so it may end on another edge.
package signon

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
)

// CallbackPath is where, on the web edge, the provider sends the browser back to.
const CallbackPath = "/sign-on/callback"

const (
	requestTimeout = 15 * time.Second
	// rediscoverAfter is how long the provider's description and keys are relied on.
	rediscoverAfter = 10 * time.Minute
)

// Provider is the configured provider. It is safe for concurrent use.
type Provider struct {
	cfg    config.OIDC
	secret string
	http   *http.Client

	discovering singleflight.Group
	known       atomic.Pointer[discovered]
}

// discovered is what a provider says of itself.
type discovered struct {
	*oidc.Provider
	metadata
	at time.Time
}

type metadata struct {
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	Challenges  []string `json:"code_challenge_methods_supported"`
}

// New returns nil if no provider is configured. It makes no request, so that an edge
// starts while its provider is down.
func New(cfg config.OIDC) (*Provider, error) {
	if cfg.Issuer == "" {
		return nil, nil
	}
	secret, err := cfg.ClientSecret.Resolve()
	if err != nil {
		return nil, err
	}
	return &Provider{cfg: cfg, secret: secret, http: &http.Client{Timeout: requestTimeout}}, nil
}

func (p *Provider) discover() (*discovered, error) {
	if d := p.known.Load(); d != nil && time.Since(d.at) < rediscoverAfter {
		return d, nil
	}
	// The request is shared, so no one caller's context may end it.
	_, err, _ := p.discovering.Do("", func() (any, error) {
		provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.http), p.cfg.Issuer)
		if err != nil {
			return nil, err
		}
		d := &discovered{Provider: provider, at: time.Now()}
		if err := provider.Claims(&d.metadata); err != nil {
			return nil, err
		}
		p.known.Store(d)
		return nil, nil
	})
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, events.ErrUnavailable.With("the provider calls itself %q, and web.oidc.issuer is %q",
			events.Cut(mismatch.Discovered, 200), p.cfg.Issuer)
	}
	if err != nil {
		return nil, p.unreachable(err)
	}
	return p.known.Load(), nil
}

func (p *Provider) unreachable(err error) error {
	return events.ErrUnavailable.With("the provider at %s gave no usable answer: %s", p.cfg.Issuer, brief(err.Error()))
}

// brief cuts text that may hold a whole page of the provider's.
func brief(texts ...string) string {
	return events.Cut(strings.Join(strings.Fields(strings.Join(texts, " ")), " "), 300)
}

func (p *Provider) oauth(d *discovered, base string) *oauth2.Config {
	endpoint := d.Endpoint()
	// Left to itself, oauth2 tries both, and so would send a refused code twice.
	endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if p.secret == "" || len(d.AuthMethods) > 0 && !slices.Contains(d.AuthMethods, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	if slices.Contains(d.Scopes, "groups") { // a provider that has no such scope may refuse it
		scopes = append(scopes, "groups")
	}
	for _, scope := range p.cfg.Scopes {
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return &oauth2.Config{
		ClientID:     p.cfg.ClientID,
		ClientSecret: p.secret,
		Endpoint:     endpoint,
		RedirectURL:  base + CallbackPath,
		Scopes:       scopes,
	}
}

// Attempt is the secret of one try at signing in. The state and the nonce, which
// travel in addresses, tell nothing of it or of the PKCE verifier.
type Attempt string

// NewAttempt makes one.
func NewAttempt() Attempt { return Attempt(rand.Text()) }

func (a Attempt) derive(use string) string { return events.Digest([]byte(use + " " + string(a))) }

// State is what the provider's answer must carry.
func (a Attempt) State() string { return a.derive("state") }

// Begin returns the address to send the browser to. base is the edge's scheme and host.
func (p *Provider) Begin(base string, a Attempt) (string, error) {
	d, err := p.discover()
	if err != nil {
		return "", err
	}
	nonce := oidc.Nonce(a.derive("nonce"))
	return p.oauth(d, base).AuthCodeURL(a.State(), nonce, oauth2.S256ChallengeOption(a.derive("verifier"))), nil
}

func refused(format string, args ...any) error {
	return events.ErrUnauthenticated.With(format, args...)
}

// Finish checks the answer that the browser has brought back, and says who the person is.
// It fails with [events.ErrUnavailable] if the provider cannot be asked, and otherwise
// with [events.ErrUnauthenticated]. a is empty if the browser has no such attempt.
func (p *Provider) Finish(ctx context.Context, base string, a Attempt, answer url.Values) (client.Identity, error) {
	var nobody client.Identity
	switch {
	case a == "" || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(a.State())) != 1:
		return nobody, refused("the answer's state is not that of a sign-in that this browser has under way")
	case answer.Has("iss") && answer.Get("iss") != p.cfg.Issuer:
		return nobody, refused("the answer is from another issuer than %s", p.cfg.Issuer)
	case answer.Has("error"):
		return nobody, refused("the provider said no: %s", brief(answer.Get("error"), answer.Get("error_description")))
	}
	d, err := p.discover()
	if err != nil {
		return nobody, err
	}
	ctx = oidc.ClientContext(ctx, p.http)
	tokens, err := p.oauth(d, base).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(a.derive("verifier")))
	if no, ok := errors.AsType[*oauth2.RetrieveError](err); ok && no.ErrorCode != "" {
		return nobody, refused("the provider refused the code: %s", brief(no.ErrorCode, no.ErrorDescription))
	}
	if err != nil {
		return nobody, p.unreachable(err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	id, err := d.Verifier(&oidc.Config{ClientID: p.cfg.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nobody, refused("the ID token was refused: %s", brief(strings.TrimPrefix(err.Error(), "oidc: ")))
	}
	var said claims
	if err := id.Claims(&said); err != nil {
		return nobody, refused("the ID token was refused: %s", brief(err.Error()))
	}
	switch party := said.text("azp"); {
	case subtle.ConstantTimeCompare([]byte(id.Nonce), []byte(a.derive("nonce"))) != 1:
		return nobody, refused("the ID token's nonce is not that of this sign-in")
	case party != p.cfg.ClientID && (party != "" || len(id.Audience) > 1):
		return nobody, refused("the ID token has Belay in its audience, but was issued to another client")
	case id.Subject == "":
		return nobody, refused("the ID token has no subject")
	}
	if err := p.addUserInfo(ctx, d, tokens, id.Subject, said); err != nil {
		return nobody, err
	}
	return identify(p.cfg, id.Subject, said)
}

// addUserInfo is for providers that keep groups or addresses out of the ID token. A failure
// ends the attempt, since a role must not be taken away for want of an answer.
func (p *Provider) addUserInfo(ctx context.Context, d *discovered, t *oauth2.Token, subject string, said claims) error {
	if d.UserInfoEndpoint() == "" || said[p.cfg.GroupsClaim] != nil && said["email_verified"] != nil {
		return nil
	}
	info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(t))
	if err != nil {
		return p.unreachable(err)
	}
	if info.Subject != subject {
		return refused("the provider's user info is of another subject than its ID token")
	}
	var more claims
	if err := info.Claims(&more); err != nil {
		return p.unreachable(err)
	}
	said.add(more)
	return nil
}

// Check finds out what it can with no person there: that the provider answers as
// the issuer, offers PKCE, and knows Belay's id and secret.
func (p *Provider) Check(ctx context.Context, base string) error {
	d, err := p.discover()
	if err != nil {
		return err
	}
	if len(d.Challenges) > 0 && !slices.Contains(d.Challenges, "S256") {
		return errors.New("the provider does not offer PKCE with S256")
	}
	// A provider checks the client before the code, so how it refuses a made-up code tells.
	verifier := oauth2.VerifierOption(oauth2.GenerateVerifier())
	_, err = p.oauth(d, base).Exchange(oidc.ClientContext(ctx, p.http), "belay-doctor", verifier)
	no, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		return errors.New("the provider gave a token for a made-up code")
	case !answered || no.ErrorCode == "":
		return p.unreachable(err)
	case no.ErrorCode == "invalid_client", no.ErrorCode == "unauthorized_client":
		said := brief(no.ErrorCode, no.ErrorDescription)
		return fmt.Errorf("the provider refuses client_id or client_secret: %s", said)
	}
	return nil
}
