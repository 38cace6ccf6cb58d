package push

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"time"

	"github.com/belay/belay/internal/plain"
)

// signatureLife is half of the most that RFC 8292 allows, which leaves room for a wrong clock.
const signatureLife = 12 * time.Hour

var base64url = base64.RawURLEncoding

// signingKey is the one that every edge signs with. The first to need it makes it.
func (n *Notifier) signingKey(ctx context.Context) (*ecdsa.PrivateKey, error) {
	const name = "key"
	stored, err := n.keys.Get(ctx, name)
	if err == nil && stored.Revision == 0 {
		var fresh []byte
		fresh, err = newSigningKey()
		if err == nil {
			stored, err = n.keys.Create(ctx, name, fresh)
		}
	}
	if err != nil {
		return nil, err
	}
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), stored.Value)
}

func newSigningKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return key.Bytes()
}

// publicHalf is a key as a browser takes it, in applicationServerKey.
func publicHalf(key *ecdsa.PrivateKey) (string, error) {
	point, err := key.PublicKey.Bytes()
	return base64url.EncodeToString(point), err
}

// authorization is the header that shows a push service who is sending (RFC 8292).
func authorization(key *ecdsa.PrivateKey, endpoint *url.URL, contact string) (string, error) {
	claims := map[string]any{
		"aud": endpoint.Scheme + "://" + endpoint.Host,
		"exp": time.Now().Add(signatureLife).Unix(),
		"sub": contact,
	}
	const header = `{"typ":"JWT","alg":"ES256"}`
	token := base64url.EncodeToString([]byte(header)) + "." + base64url.EncodeToString(plain.JSON(claims))
	digest := sha256.Sum256([]byte(token))
	r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
	if err != nil {
		return "", err
	}
	signature := make([]byte, 64)
	r.FillBytes(signature[:32])
	s.FillBytes(signature[32:])
	public, err := publicHalf(key)
	return "vapid t=" + token + "." + base64url.EncodeToString(signature) + ", k=" + public, err
}
