// Package fakepush is a push service on loopback, together with the browsers that it serves.
//
// It refuses what a real service would: a request with no TTL, a body past 4096 bytes, an
// unknown encoding, or a VAPID signature that is wrong, stale or by another key. Its decryption
// shares no code with Belay's, and is held to the example in RFC 8291.
package fakepush

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

var base64url = base64.RawURLEncoding

// Service stops when the test ends. Any request that it must refuse fails the test.
type Service struct {
	URL string

	t   testing.TB
	mux *http.ServeMux
}

// New starts a service.
func New(t testing.TB) *Service {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &Service{URL: server.URL, t: t, mux: mux}
}

// Message is a notification that a device has decrypted.
type Message struct {
	Title, Body, URL, Tag string
	// Text is the whole of it, as a service worker gets it.
	Text string `json:"-"`
}

// Device is one browser's subscription.
type Device struct {
	service   *Service
	endpoint  string
	serverKey string
	key       *ecdh.PrivateKey
	auth      []byte

	mu       sync.Mutex
	answers  []int
	requests int
	messages []Message
}

// Subscribe makes a subscription that takes messages only from the holder of a server's key.
func (s *Service) Subscribe(serverKey string) *Device {
	key, err := ecdh.P256().GenerateKey(rand.Reader)
	harness.Must(s.t, err)
	path := "/push/" + rand.Text()
	d := &Device{service: s, endpoint: s.URL + path, serverKey: serverKey, key: key, auth: []byte(rand.Text()[:16])}
	s.mux.HandleFunc("POST "+path, d.receive)
	return d
}

// JSON is the subscription as a browser gives it.
func (d *Device) JSON() string {
	return fmt.Sprintf(`{"endpoint":%q,"expirationTime":null,"keys":{"p256dh":%q,"auth":%q}}`,
		d.endpoint, base64url.EncodeToString(d.key.PublicKey().Bytes()), base64url.EncodeToString(d.auth))
}

// Refuse has the service answer the next requests with these statuses.
func (d *Device) Refuse(statuses ...int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answers = statuses
}

// Requests counts those that have come, refused or not.
func (d *Device) Requests() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests
}

// Messages is all that the device has had.
func (d *Device) Messages() []Message {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.messages)
}

// Wait returns the first message whose body holds some text.
func (d *Device) Wait(text string) (found Message) {
	d.service.t.Helper()
	harness.Eventually(d.service.t, "a notification that says "+text, func() bool {
		messages := d.Messages()
		i := slices.IndexFunc(messages, func(m Message) bool { return strings.Contains(m.Body, text) })
		if i >= 0 {
			found = messages[i]
		}
		return i >= 0
	})
	return found
}

func (d *Device) receive(w http.ResponseWriter, r *http.Request) {
	m, err := d.read(r)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.requests++
	switch {
	case err != nil:
		d.service.t.Errorf("the push service refuses a request: %v", err)
		http.Error(w, err.Error(), http.StatusBadRequest)
	case len(d.answers) > 0:
		w.Header().Set("Location", d.endpoint)
		w.WriteHeader(d.answers[0])
		d.answers = d.answers[1:]
	default:
		d.messages = append(d.messages, m)
		w.WriteHeader(http.StatusCreated)
	}
}

var (
	topicForm = regexp.MustCompile(`^[\w-]{0,32}$`)
	vapidForm = regexp.MustCompile(`^vapid t=([\w-]+)\.([\w-]+)\.([\w-]{86}), ?k=([\w-]+)$`)
)

func (d *Device) read(r *http.Request) (m Message, err error) {
	body, err := io.ReadAll(r.Body)
	_, ttlErr := strconv.ParseUint(r.Header.Get("TTL"), 10, 31)
	switch {
	case err != nil:
		return m, err
	case ttlErr != nil:
		return m, errors.New("there is no TTL")
	case len(body) > 4096:
		return m, errors.New("the body is too large")
	case r.Header.Get("Content-Encoding") != "aes128gcm":
		return m, errors.New("the encoding is not aes128gcm")
	case !topicForm.MatchString(r.Header.Get("Topic")):
		return m, errors.New("the topic is malformed")
	case !slices.Contains([]string{"", "very-low", "low", "normal", "high"}, r.Header.Get("Urgency")):
		return m, errors.New("the urgency is unknown")
	}
	if err := d.checkSender(r.Header.Get("Authorization")); err != nil {
		return m, err
	}
	text, err := decrypt(body, d.key, d.auth)
	if err != nil {
		return m, err
	}
	m.Text = string(text)
	err = json.Unmarshal(text, &m)
	return m, err
}

func (d *Device) checkSender(authorization string) error {
	fields := vapidForm.FindStringSubmatch(authorization)
	if fields == nil || fields[4] != d.serverKey {
		return errors.New("it is not signed with the key that the subscription was made for")
	}
	decode := func(text string) []byte {
		data, _ := base64url.DecodeString(text) // what is malformed fails the checks below
		return data
	}
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), decode(d.serverKey))
	if err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(fields[1] + "." + fields[2]))
	signature := decode(fields[3])
	if !ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:])) {
		return errors.New("the signature is wrong")
	}
	var token struct {
		Alg, Aud, Sub string
		Exp           int64
	}
	if err := errors.Join(json.Unmarshal(decode(fields[1]), &token), json.Unmarshal(decode(fields[2]), &token)); err != nil {
		return err
	}
	left := time.Until(time.Unix(token.Exp, 0))
	contact := strings.HasPrefix(token.Sub, "https://") || strings.HasPrefix(token.Sub, "mailto:")
	if token.Alg != "ES256" || token.Aud != d.service.URL || left <= 0 || left > 24*time.Hour || !contact {
		return fmt.Errorf("the token will not do: %+v", token)
	}
	return nil
}
