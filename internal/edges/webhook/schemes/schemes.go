// Package schemes checks that a webhook comes from whoever holds a secret.
//
// A route is pinned to one scheme, so a sender can never pick a weaker one. The
// Standard Webhooks library is not used to verify, since it reads only the real
// clock and not Svix's headers; the tests hold this code to it.
package schemes

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// tolerance is how far a signed timestamp may be from the clock.
const tolerance = 5 * time.Minute

// ErrMismatch says that a request is well formed, and no secret fits it.
var ErrMismatch = errors.New("the signature or token matches none of the route's secrets")

// Scheme is one sender's way to sign, name and type its deliveries.
type Scheme struct {
	// IDHeader or IDField holds a delivery's id, and EventHeader or EventField its type.
	IDHeader, IDField       string
	EventHeader, EventField string
	// StampField is a field of the body, a time in Unix milliseconds, that makes each signature unique.
	StampField string
	// WantsOK says that the sender takes any status but 200 for a failure.
	WantsOK bool

	signature, timestamp string // headers
	// read takes the request apart. Its errors name what is missing.
	read func(Scheme, http.Header) (claim, error)
	key  func(secret string) ([]byte, error)
	// alsoStandard lets a Standard Webhooks signature stand in for the token. Either
	// needs the secret, so neither is a weaker way in.
	alsoStandard bool
}

// claim is what a request offers as proof.
type claim struct {
	token     string   // the secret itself, or else
	macs      [][]byte // any of which may be the HMAC of prefix and the body
	prefix    string
	timestamp string
}

var known = map[string]Scheme{
	"github":   {IDHeader: "X-GitHub-Delivery", EventHeader: "X-GitHub-Event", signature: "X-Hub-Signature-256", read: readMAC},
	"gitlab":   {IDHeader: "Webhook-Id", EventHeader: "X-Gitlab-Event", signature: "X-Gitlab-Token", read: readToken, alsoStandard: true},
	"standard": {IDHeader: "Webhook-Id", EventField: "type", signature: "Webhook-Signature", timestamp: "Webhook-Timestamp", read: readStandard, key: StandardKey},
	"svix":     {IDHeader: "Svix-Id", EventField: "type", signature: "Svix-Signature", timestamp: "Svix-Timestamp", read: readStandard, key: StandardKey},
	"stripe":   {IDField: "id", EventField: "type", signature: "Stripe-Signature", read: readStripe},
	"linear":   {IDHeader: "Linear-Delivery", EventField: "type", StampField: "webhookTimestamp", WantsOK: true, signature: "Linear-Signature", read: readMAC},
	"chatwoot": {IDHeader: "X-Chatwoot-Delivery", EventField: "event", signature: "X-Chatwoot-Signature", timestamp: "X-Chatwoot-Timestamp", read: readMAC},
	"bearer":   {EventHeader: "X-Event-Type", signature: "Authorization", read: readBearer},
	"hmac":     {EventHeader: "X-Event-Type", signature: "X-Webhook-Signature-V2", timestamp: "X-Webhook-Timestamp", read: readMAC},
}

// Named finds a scheme. The headers, unless empty, replace its own.
func Named(name, signatureHeader, timestampHeader string) (Scheme, error) {
	s, ok := known[name]
	if !ok {
		return s, fmt.Errorf("there is no scheme %q", name)
	}
	s.signature = cmp.Or(signatureHeader, s.signature)
	s.timestamp = cmp.Or(timestampHeader, s.timestamp)
	return s, nil
}

// Key turns a secret into what [Scheme.Verify] takes.
func (s Scheme) Key(secret string) ([]byte, error) {
	if s.key == nil {
		return []byte(secret), nil
	}
	return s.key(secret)
}

// StandardKey decodes a secret that begins with whsec_. Any other is the key as it stands.
func StandardKey(secret string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(secret, "whsec_")
	if !ok {
		return []byte(secret), nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || len(key) == 0 {
		return nil, errors.New("the secret begins with whsec_, but the rest is not base64")
	}
	return key, nil
}

// Screen fails if the headers alone show that [Scheme.Verify] would, so that a
// stranger's body need not be read. It reports whether they alone prove the sender.
func (s Scheme) Screen(h http.Header, keys [][]byte, now time.Time) (proven bool, err error) {
	s, keys = s.choose(h, keys)
	c, err := s.claim(h, now)
	if err != nil || c.token == "" {
		return false, err
	}
	if !c.proves(keys, nil) {
		return false, ErrMismatch
	}
	return true, nil
}

// Verify checks a request against each key. stamp is what was signed besides
// the body: with the body, it tells a replay from a new delivery. It is empty
// where the scheme signs no time.
func (s Scheme) Verify(h http.Header, body []byte, keys [][]byte, now time.Time) (stamp string, err error) {
	s, keys = s.choose(h, keys)
	c, err := s.claim(h, now)
	if err == nil && !c.proves(keys, body) {
		err = ErrMismatch
	}
	return c.prefix, err
}

// choose returns the scheme and keys that a request is held to. GitLab sends a
// token, a signature or both, and the route's secret may be that of either.
func (s Scheme) choose(h http.Header, keys [][]byte) (Scheme, [][]byte) {
	standard := known["standard"]
	if !s.alsoStandard || h.Get(standard.signature) == "" {
		return s, keys
	}
	if token := h.Get(s.signature); token != "" && (claim{token: token}).proves(keys, nil) {
		return s, keys
	}
	var decoded [][]byte
	for _, secret := range keys {
		if key, err := StandardKey(string(secret)); err == nil {
			decoded = append(decoded, key)
		}
	}
	return standard, decoded
}

func (s Scheme) claim(h http.Header, now time.Time) (claim, error) {
	for _, name := range []string{s.signature, s.timestamp} {
		if name != "" && h.Get(name) == "" {
			return claim{}, fmt.Errorf("the %s header is missing", name)
		}
	}
	c, err := s.read(s, h)
	if err != nil || c.timestamp == "" {
		return c, err
	}
	seconds, err := strconv.ParseUint(c.timestamp, 10, 36)
	if err != nil {
		return c, errors.New("the timestamp is not a number of seconds since 1970")
	}
	if off := now.Sub(time.Unix(int64(seconds), 0)).Abs(); off > tolerance {
		return c, fmt.Errorf("the timestamp is %s from this server's clock; the limit is %s",
			off.Round(time.Second), tolerance)
	}
	return c, nil
}

func (c claim) proves(keys [][]byte, body []byte) (ok bool) {
	for _, key := range keys {
		if c.token != "" {
			// Hashing first hides the secret's length.
			got, want := sha256.Sum256([]byte(c.token)), sha256.Sum256(key)
			ok = hmac.Equal(got[:], want[:]) || ok
			continue
		}
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(c.prefix))
		mac.Write(body)
		want := mac.Sum(nil)
		for _, got := range c.macs {
			ok = hmac.Equal(got, want) || ok
		}
	}
	return ok
}

func readToken(s Scheme, h http.Header) (claim, error) { return claim{token: h.Get(s.signature)}, nil }

func readBearer(s Scheme, h http.Header) (claim, error) {
	kind, token, _ := strings.Cut(h.Get(s.signature), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(kind, "Bearer") || token == "" {
		return claim{}, errors.New(`the Authorization header is not "Bearer TOKEN"`)
	}
	return claim{token: token}, nil
}

func readMAC(s Scheme, h http.Header) (claim, error) {
	text := strings.TrimPrefix(h.Get(s.signature), "sha256=")
	mac, err := hex.DecodeString(text)
	if err != nil {
		mac, err = base64.StdEncoding.DecodeString(text)
	}
	if err != nil {
		return claim{}, fmt.Errorf("the %s header is not an HMAC-SHA256 in hex or base64", s.signature)
	}
	c := claim{macs: [][]byte{mac}}
	if s.timestamp != "" {
		c.timestamp = h.Get(s.timestamp)
		c.prefix = c.timestamp + "."
	}
	return c, nil
}

func readStandard(s Scheme, h http.Header) (claim, error) {
	c := claim{timestamp: h.Get(s.timestamp)}
	if h.Get(s.IDHeader) == "" {
		return c, fmt.Errorf("the %s header is missing", s.IDHeader)
	}
	c.prefix = h.Get(s.IDHeader) + "." + c.timestamp + "."
	for entry := range strings.FieldsSeq(h.Get(s.signature)) {
		encoded, ok := strings.CutPrefix(entry, "v1,")
		if mac, err := base64.StdEncoding.DecodeString(encoded); ok && err == nil {
			c.macs = append(c.macs, mac)
		}
	}
	return c, nil
}

func readStripe(s Scheme, h http.Header) (c claim, err error) {
	for entry := range strings.SplitSeq(h.Get(s.signature), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(entry), "=")
		if name == "t" {
			c.timestamp = value
			c.prefix = value + "."
		} else if mac, err := hex.DecodeString(value); name == "v1" && err == nil {
			c.macs = append(c.macs, mac)
		}
	}
	if c.timestamp == "" {
		return c, fmt.Errorf("the %s header has no timestamp", s.signature)
	}
	return c, nil
}
