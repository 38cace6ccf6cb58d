package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/streams"
)

// TokenKind says what a token is for.
type TokenKind string

// The kinds of token.
const (
	// TokenAPI is what a person or a program presents to the HTTP API.
	TokenAPI TokenKind = "api"
	// TokenLink opens nothing itself. [Client.SignIn] takes it, once.
	TokenLink TokenKind = "link"
	// TokenLogin is what `belay login` keeps. It is like [TokenAPI], but signs no browser in.
	TokenLogin TokenKind = "login"
	// TokenBrowser is a signed-in browser's cookie.
	TokenBrowser TokenKind = "browser"
	// TokenLocal is the one that `belay up` writes to its data folder.
	TokenLocal TokenKind = "local"
	// TokenRunner is what `belay runner` presents. It opens only [Client.RelayRunner].
	TokenRunner TokenKind = "runner"
)

// Token lets its holder act as a user over HTTP. Its secret is shown once, and
// only a hash of that is stored.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Kind    TokenKind `json:"kind"`
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// Parent is the token that a browser signed in with, also for a login that it approved.
	// Revoking it ends them all.
	Parent string `json:"parent,omitempty"`
	// Runner, if set, is the name of the user's runner, which is all that the token can be.
	Runner string `json:"runner,omitempty"`
}

type storedToken struct {
	Token
	UserID string `json:"user_id,omitempty"`
	// SignOn is the sign-on account that the token came by, if any. It works only while its user has that.
	SignOn string `json:"sign_on,omitempty"`
	// Hash is plain SHA-256: a secret has 128 random bits, so it needs no stretching.
	Hash string `json:"hash"`
	Dead bool   `json:"dead,omitempty"`
}

func (t storedToken) live() bool {
	return t.Hash != "" && !t.Dead && !t.expired()
}

func (t storedToken) isFor(user events.User) bool {
	return t.UserID == user.ID && (t.SignOn == "" || t.SignOn == user.Accounts[directory.SignOnPlatform])
}

func (t Token) expired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires) }

func tokenBucket(c *Client) (streams.Bucket[storedToken], error) {
	d, err := c.operator("managing tokens")
	if err != nil {
		return streams.Bucket[storedToken]{}, err
	}
	return streams.NewBucket[storedToken](d.store, "tokens"), nil
}

// CreateToken stores a token with t's User, Kind, Name, Runner and Expires, and returns
// its secret. It is for admins.
func (c *Client) CreateToken(ctx context.Context, t Token) (_ Token, secret string, err error) {
	if r, ok := c.transport.(*remote); ok {
		return r.createToken(ctx, c.by, t)
	}
	user, err := c.User(ctx, t.User)
	if err != nil {
		return Token{}, "", err
	}
	t.Parent = ""
	return c.createToken(ctx, t, user, c.by)
}

func (c *Client) createToken(
	ctx context.Context, t Token, user events.User, by events.Principal,
) (Token, string, error) {
	return c.createSignedOn(ctx, t, user, "", by)
}

// createSignedOn makes a token that lasts only while the user has a sign-on account, if one is given.
func (c *Client) createSignedOn(
	ctx context.Context, t Token, user events.User, account string, by events.Principal,
) (Token, string, error) {
	bucket, err := tokenBucket(c)
	if err != nil {
		return Token{}, "", err
	}
	if err := events.CheckKey("token's name", t.Name); err != nil && t.Name != "" {
		return Token{}, "", err
	}
	if t.Runner != "" || t.Kind == TokenRunner {
		if err := checkRunnerToken(t); err != nil {
			return Token{}, "", err
		}
		t.Kind = TokenRunner
	}
	t.ID = strings.ToLower(rand.Text()[:12])
	t.Kind = cmp.Or(t.Kind, TokenAPI)
	t.Created = time.Now().UTC()
	secret := "belay_" + t.ID + "_" + strings.ToLower(rand.Text())
	stored := storedToken{Token: t, UserID: user.ID, SignOn: account, Hash: events.Digest([]byte(secret))}
	if t.Kind == TokenRunner {
		stored.Hash = runnerHash(secret)
	}
	if _, err := bucket.Put(ctx, t.ID, 0, stored); err != nil {
		return Token{}, "", err
	}
	if err := c.addRunner(ctx, t, user); err != nil {
		return Token{}, "", err
	}
	if err := c.recordToken(ctx, "token.created", t, by); err != nil {
		return Token{}, "", err
	}
	return t, secret, nil
}

// recordToken writes to the system log. It leaves out the tokens that each start
// of `belay up` makes. Signing in with a link is logged, as a browser's token.
func (c *Client) recordToken(ctx context.Context, act string, t Token, by events.Principal) error {
	if t.Kind == TokenLocal || t.Kind == TokenLink {
		return nil
	}
	detail := strings.TrimSpace(string(t.Kind) + " " + t.ID + " " + t.Runner)
	return c.RecordAct(ctx, events.AdminAct{Act: act, Subject: t.User, Detail: detail, By: by})
}

// Tokens lists everyone's live tokens, oldest first, and clears away expired ones. It is for admins.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	if r, ok := c.transport.(*remote); ok {
		return r.tokens(ctx, c.by, "")
	}
	stored, err := c.workingTokens(ctx)
	if err != nil {
		return nil, err
	}
	live := []Token{}
	for _, t := range stored {
		live = append(live, t.Token)
	}
	return live, nil
}

func (c *Client) liveTokens(ctx context.Context) ([]storedToken, error) {
	bucket, err := tokenBucket(c)
	if err != nil {
		return nil, err
	}
	var live []storedToken
	liveIDs := map[string]bool{}
	for e, err := range bucket.All(ctx) {
		if err != nil {
			return nil, err
		}
		// A parent is written before its children, and never again while it lives.
		t := e.Value
		if t.live() && (t.Parent == "" || liveIDs[t.Parent]) {
			live = append(live, t)
			liveIDs[t.ID] = true
			continue
		}
		// After a crash, JetStream can bring back the value that a deleted one had
		// replaced. So a revocation stays for as long as its token would have worked.
		if t.Dead && !t.expired() {
			continue
		}
		if err := bucket.Delete(ctx, t.ID, e.Revision); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// RevokeToken ends a token, on every edge. Only an admin can end someone else's.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	if r, ok := c.transport.(*remote); ok {
		return r.revokeToken(ctx, c.by, id)
	}
	if c.by.Role != events.Admin {
		return c.revokeOwnToken(ctx, id)
	}
	return c.revokeToken(ctx, id, c.by)
}

// SignOut is [Client.RevokeToken] at the wish of the token's holder, whom the system log names.
func (c *Client) SignOut(ctx context.Context, id string, holder events.Principal) error {
	return c.revokeToken(ctx, id, holder)
}

func (c *Client) revokeToken(ctx context.Context, id string, by events.Principal) error {
	bucket, err := tokenBucket(c)
	if err != nil {
		return err
	}
	var was Token
	// A compare-and-set, so that of two who use one link, only one succeeds.
	err = bucket.Update(ctx, id, func(e streams.Entry[storedToken]) (storedToken, error) {
		if !e.Value.live() {
			return e.Value, errNoToken(id)
		}
		was = e.Value.Token
		e.Value.Dead = true
		return e.Value, nil
	})
	if err != nil {
		return err
	}
	return c.recordToken(ctx, "token.revoked", was, by)
}

// Authenticate finds the token that has a secret, and its user as they are now.
// It reads from the leader, so it never accepts a token that has been revoked.
func (c *Client) Authenticate(ctx context.Context, secret string) (Token, events.User, error) {
	t, user, err := c.lookUp(ctx, secret)
	if err == nil && t.Kind == TokenLink {
		return Token{}, events.User{}, events.ErrUnauthenticated.With(
			"a sign-in link is for opening in a browser; make a token with `belay token create`")
	}
	return t, user, err
}

func (c *Client) lookUp(ctx context.Context, secret string) (Token, events.User, error) {
	return c.lookUpBy(ctx, secret, events.Digest([]byte(secret)))
}

func (c *Client) lookUpBy(ctx context.Context, secret, hash string) (Token, events.User, error) {
	t, err := c.liveToken(ctx, secret, hash)
	if err != nil {
		return Token{}, events.User{}, err
	}
	user, err := c.User(ctx, t.User)
	if errors.Is(err, events.ErrNotFound) || err == nil && !t.isFor(user) {
		err = events.ErrUnauthenticated
	}
	if err != nil {
		return Token{}, events.User{}, err
	}
	return t.Token, user, nil
}

// liveToken finds the token that has a secret, if both it and its parent are live.
func (c *Client) liveToken(ctx context.Context, secret, hash string) (storedToken, error) {
	bucket, err := tokenBucket(c)
	if err != nil {
		return storedToken{}, err
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(secret, "belay_"), "_")
	e, err := bucket.Get(ctx, id)
	if err != nil {
		return storedToken{}, err
	}
	t := e.Value
	if !t.live() || subtle.ConstantTimeCompare([]byte(t.Hash), []byte(hash)) != 1 {
		return storedToken{}, events.ErrUnauthenticated
	}
	if t.Parent == "" {
		return t, nil
	}
	parent, err := bucket.Get(ctx, t.Parent)
	if err != nil {
		return storedToken{}, err
	}
	if !parent.Value.live() {
		return storedToken{}, events.ErrUnauthenticated
	}
	return t, nil
}

// SignIn trades a link, which it uses up, or another token for a browser's token.
func (c *Client) SignIn(
	ctx context.Context, secret string, lifetime time.Duration,
) (_ Token, cookie string, err error) {
	given, user, err := c.lookUp(ctx, secret)
	if err != nil {
		return Token{}, "", err
	}
	browser := Token{User: user.Name, Kind: TokenBrowser, Expires: time.Now().Add(lifetime).UTC()}
	switch given.Kind {
	case TokenBrowser:
		err = events.ErrUnauthenticated
	case TokenLogin:
		// That browser could approve another login, and only one parent is checked.
		err = events.ErrUnauthenticated.With("a token from `belay login` cannot sign a browser in")
	case TokenLink:
		err = c.RevokeToken(ctx, given.ID)
	default:
		browser.Parent = given.ID
	}
	if errors.Is(err, events.ErrNotFound) {
		err = events.ErrUnauthenticated // someone else used the link first
	}
	if err != nil {
		return Token{}, "", err
	}
	return c.createToken(ctx, browser, user, user.Principal("web"))
}
