package schemes

import (
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	bodyMAC  = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	timedMAC = "a2b029aab4264ed92cbe54263f88ea8ef7cd0bef6578f1611962ee67666dd3ca"
	svixMAC  = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	svixKey  = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
)

// The first and the third are published vectors. timedMAC was made for these tests.
var vectors = []struct {
	scheme, secret, body string
	at                   int64
	headers              []string
}{
	{"github", "It's a Secret to Everybody", "Hello, World!", 0, []string{"X-Hub-Signature-256", "sha256=" + bodyMAC}},
	{"linear", "It's a Secret to Everybody", "Hello, World!", 0, []string{"Linear-Signature", bodyMAC}},
	{"standard", svixKey, `{"test": 2432232314}`, 1614265330,
		[]string{"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", "1614265330", "webhook-signature", svixMAC}},
	{"svix", svixKey, `{"test": 2432232314}`, 1614265330,
		[]string{"svix-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "svix-timestamp", "1614265330", "svix-signature", "v1,b2xk v2,x " + svixMAC}},
	{"stripe", "whsec_example", `{"id":1}`, 1700000000, []string{"Stripe-Signature", "t=1700000000,v1=00,v1=" + timedMAC + ",v0=11"}},
	{"chatwoot", "whsec_example", `{"id":1}`, 1700000000, []string{"X-Chatwoot-Timestamp", "1700000000", "X-Chatwoot-Signature", "sha256=" + timedMAC}},
	{"hmac", "whsec_example", `{"id":1}`, 1700000000, []string{"X-Webhook-Timestamp", "1700000000", "X-Webhook-Signature-V2", timedMAC}},
	{"gitlab", "token", "", 0, []string{"X-Gitlab-Token", "token"}},
	{"bearer", "token", "", 0, []string{"Authorization", "bearer token"}},
}

func verify(t *testing.T, scheme string, headers []string, body string, at int64, secrets ...string) (string, error) {
	t.Helper()
	s, err := Named(scheme, "", "")
	if err != nil {
		t.Fatal(err)
	}
	h := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		h.Set(headers[i], headers[i+1])
	}
	var keys [][]byte
	for _, secret := range secrets {
		key, err := s.Key(secret)
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, key)
	}
	return s.Verify(h, []byte(body), keys, time.Unix(at, 0))
}

func TestVectors(t *testing.T) {
	for _, v := range vectors {
		stamp, err := verify(t, v.scheme, v.headers, v.body, v.at+299, "next", v.secret, "last")
		if err != nil || (stamp != "") != (v.at != 0) {
			t.Errorf("%s: stamp %q, error %v", v.scheme, stamp, err)
		}
		refused := func(what string, headers []string, body string, at int64, secret string) {
			if _, err := verify(t, v.scheme, headers, body, at, secret); err == nil {
				t.Errorf("%s accepted %s", v.scheme, what)
			}
		}
		refused("another secret", v.headers, v.body, v.at, "other")
		if v.body != "" {
			refused("another body", v.headers, v.body+" ", v.at, v.secret)
		}
		if v.at != 0 {
			refused("an old time", v.headers, v.body, v.at+301, v.secret)
			refused("a future time", v.headers, v.body, v.at-301, v.secret)
			moved := strings.Split(strings.NewReplacer("1700000000", "1700000001", "1614265330", "1614265331").Replace(strings.Join(v.headers, "\n")), "\n")
			refused("a changed time", moved, v.body, v.at, v.secret)
		}
		for i := 0; i < len(v.headers); i += 2 {
			refused("no "+v.headers[i], append(v.headers[:i:i], v.headers[i+2:]...), v.body, v.at, v.secret)
		}
		for _, other := range vectors {
			// GitLab signs as the standard says, if it has a signing token.
			if other.scheme != v.scheme && (v.scheme != "gitlab" || other.scheme != "standard") {
				refused("the proof of "+other.scheme, other.headers, other.body, other.at, other.secret)
			}
		}
	}
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	signer, err := standardwebhooks.NewWebhook(svixKey)
	if err != nil {
		t.Fatal(err)
	}
	signature, _ := signer.Sign("msg_1", time.Unix(1800000000, 0), []byte("héllo"))
	headers := []string{"webhook-id", "msg_1", "webhook-timestamp", "1800000000", "webhook-signature", signature}
	if _, err := verify(t, "standard", headers, "héllo", 1800000000, svixKey); err != nil {
		t.Error(err)
	}
	if _, err := StandardKey("whsec_"); err == nil {
		t.Error("an empty key was accepted")
	}
}
