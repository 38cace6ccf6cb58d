// Package pairing links a chat account to a user by a code that works once.
//
// A code has 50 random bits and only its hash is stored. An account may try
// [MaxAttempts] codes in [Lifetime].
package pairing

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// The limits on a code, and on guesses.
const (
	Lifetime    = 10 * time.Minute
	MaxAttempts = 5
)

// alphabet is Crockford's, which has no letter that looks like a digit.
const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

var spelling = strings.NewReplacer("-", "", " ", "", "`", "", "O", "0", "I", "1", "L", "1")

type offer struct {
	Key     string           `json:"key"`
	User    string           `json:"user"`
	UserID  string           `json:"user_id,omitempty"`
	By      events.Principal `json:"by"`
	Expires time.Time        `json:"expires"`
	// UsedBy is the attempt that took it.
	UsedBy string `json:"used_by,omitempty"`
}

var errBadCode = events.ErrNotFound.With("that code is wrong, used or expired; get a new one from belay pair")

// check refuses a code that could not be issued now: its user has been removed,
// or the admin who issued it for them is one no longer.
func (o offer) check(ctx context.Context, c *client.Client) error {
	user, err := c.User(ctx, o.User)
	valid := err == nil && user.ID == o.UserID
	if valid && o.By.User != o.User && !strings.Contains(o.By.User, ":") {
		user, err = c.User(ctx, o.By.User)
		valid = user.ID == o.By.UserID && user.Role == events.Admin
	}
	if err != nil && !errors.Is(err, events.ErrNotFound) {
		return err
	}
	if !valid {
		return errBadCode
	}
	return nil
}

type guess struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

var shape = lazy.Regexp(`^\w{5}-\w{5}$`)

// LooksLikeCode reports whether text has the form in which [Issue] gives a code.
func LooksLikeCode(text string) bool { return shape().MatchString(text) }

// Key is a code's hash, however the code is typed.
func Key(code string) string { return events.Digest([]byte(spelling.Replace(strings.ToUpper(code)))) }

// NewCode makes a code that a person can read out or type.
func NewCode() string {
	letters := make([]byte, 10)
	_, _ = rand.Read(letters) // it never fails
	for i, b := range letters {
		letters[i] = alphabet[b%32]
	}
	return string(letters[:5]) + "-" + string(letters[5:])
}

// Issue makes a code for a user, in the name of by, who must be that user or an
// admin. It lasts for lifetime. c must be an admin's client on NATS.
func Issue(
	ctx context.Context, c *client.Client, by events.Principal, user string, lifetime time.Duration,
) (string, error) {
	if by.Role != events.Admin && by.User != user {
		return "", events.ErrForbidden.With("pairing an account with another user needs the admin role")
	}
	offers, err := client.Bucket[offer](c, "pairing", "codes")
	if err != nil {
		return "", err
	}
	target, err := c.User(ctx, user)
	if err != nil {
		return "", err
	}
	for old, err := range offers.All(ctx) {
		if err == nil && time.Since(old.Value.Expires) > Lifetime {
			err = offers.Delete(ctx, old.Value.Key, old.Revision)
		}
		if err != nil {
			return "", err
		}
	}
	code := NewCode()
	if err := c.RecordAct(ctx, events.AdminAct{Act: "pairing.issued", Subject: user, By: by}); err != nil {
		return "", err
	}
	issued := offer{Key: Key(code), User: user, UserID: target.ID, By: by, Expires: time.Now().Add(lifetime)}
	_, err = offers.Put(ctx, issued.Key, 0, issued)
	return code, err
}

// Attempt is a code that an account sent.
type Attempt struct {
	Code, Platform, Account string
	// ID names the message. The same one again counts once, and has the same result.
	ID string
}

// Redeem links the account to the code's user, and returns that user.
func Redeem(ctx context.Context, c *client.Client, a Attempt) (events.User, error) {
	if err := count(ctx, c, a); err != nil {
		return events.User{}, err
	}
	offers, err := client.Bucket[offer](c, "pairing", "codes")
	if err != nil {
		return events.User{}, err
	}
	holder, err := c.UserByAccount(ctx, a.Platform, a.Account)
	if err != nil && !errors.Is(err, events.ErrNotFound) {
		return events.User{}, err
	}
	var taken offer
	me := strings.Join([]string{a.Platform, a.Account, a.ID}, " ")
	err = offers.Update(ctx, Key(a.Code), func(e client.Entry[offer]) (offer, error) {
		taken = e.Value
		if taken.UsedBy != me && (taken.UsedBy != "" || !time.Now().Before(taken.Expires)) {
			return taken, errBadCode
		}
		if err := taken.check(ctx, c); err != nil {
			return taken, err
		}
		if holder.Name != "" && holder.Name != taken.User {
			return taken, events.ErrExists.With(
				"this account is already %s's, and an admin must take it from that user first", holder.Name)
		}
		taken.UsedBy = me
		return taken, nil
	})
	if err == nil && holder.Name != taken.User {
		// The system log names whoever issued the code, and the account that used it.
		by := events.Principal{
			User:    taken.By.User,
			UserID:  taken.By.UserID,
			Role:    events.Admin,
			Via:     a.Platform,
			Account: a.Account,
		}
		err = c.As(by).SetAccount(ctx, taken.User, a.Platform, a.Account)
	}
	if err != nil {
		return events.User{}, err
	}
	return c.User(ctx, taken.User)
}

// count stores an attempt before it is judged, so that copies of an edge share one limit.
func count(ctx context.Context, c *client.Client, a Attempt) error {
	guesses, err := client.Bucket[[]guess](c, "pairing", "attempts", a.Platform)
	if err != nil {
		return err
	}
	return guesses.Update(ctx, a.Account, func(e client.Entry[[]guess]) ([]guess, error) {
		recent := slices.DeleteFunc(e.Value, func(g guess) bool { return time.Since(g.At) > Lifetime })
		switch {
		case slices.ContainsFunc(recent, func(g guess) bool { return g.ID == a.ID }):
			return recent, nil
		case len(recent) >= MaxAttempts:
			return nil, events.ErrForbidden.With("too many codes were tried from this account; wait %d minutes",
				Lifetime/time.Minute)
		}
		return append(recent, guess{a.ID, time.Now()}), nil
	})
}

// Outstanding reports whether any code can still be used.
func Outstanding(ctx context.Context, c *client.Client) (bool, error) {
	offers, err := client.Bucket[offer](c, "pairing", "codes")
	if err != nil {
		return false, err
	}
	for entry, err := range offers.All(ctx) {
		if err != nil {
			return false, err
		}
		if entry.Value.UsedBy == "" && time.Now().Before(entry.Value.Expires) {
			return true, nil
		}
	}
	return false, nil
}
