package push

import (
	"crypto/ecdh"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/allowlist"
)

// FuzzSubscription holds that one which is taken is at a listed service, and can be written to. It sends nothing.
func FuzzSubscription(f *testing.F) {
	key, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		f.Fatal(err)
	}
	point := base64url.EncodeToString(key.PublicKey().Bytes())
	f.Add("https://A.push.example.:443/send/1?a=b", point, strings.Repeat("A", 22)+"==")
	f.Add("https://a.push.example@other.example/%2e%2e/", point[1:], "")
	allow, err := allowlist.Parse([]string{"https://*.push.example"})
	if err != nil {
		f.Fatal(err)
	}
	n := &Notifier{allow: allow}

	f.Fuzz(func(t *testing.T, endpoint, p256dh, auth string) {
		if _, err := n.checkEndpoint(endpoint); err == nil {
			u, err := url.Parse(endpoint)
			if err != nil {
				t.Fatal(err)
			}
			host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
			if u.Scheme != "https" || !strings.HasSuffix(host, ".push.example") || u.Port() != "" && u.Port() != "443" {
				t.Errorf("%q is taken for the listed service", endpoint)
			}
		}
		browser, secret, err := PushKeys{P256DH: p256dh, Auth: auth}.decode()
		if err == nil {
			_, err = encrypt([]byte("hello"), browser, secret)
		}
		if err != nil && !errors.Is(err, events.ErrInvalid) {
			t.Errorf("the keys are neither used nor refused: %v", err)
		}
	})
}
