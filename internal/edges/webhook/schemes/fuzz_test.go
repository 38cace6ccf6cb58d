package schemes

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// FuzzVerify changes one header and the body of a good request. No other body
// passes, nor another stamp, and Screen refuses nothing that Verify accepts.
func FuzzVerify(f *testing.F) {
	for i, v := range vectors {
		for h := range len(v.headers) / 2 {
			f.Add(uint8(i), uint8(h), v.headers[2*h+1], v.body)
		}
	}
	f.Fuzz(func(t *testing.T, vector, header uint8, value, body string) {
		v := vectors[int(vector)%len(vectors)]
		want, _ := verify(t, v.scheme, v.headers, v.body, v.at, v.secret)
		h := http.Header{}
		for i := 0; i < len(v.headers); i += 2 {
			h.Set(v.headers[i], v.headers[i+1])
		}
		h.Set(v.headers[2*int(header)%len(v.headers)], value)
		s := known[v.scheme]
		key, _ := s.Key(v.secret)
		keys, now := [][]byte{key}, time.Unix(v.at, 0)
		stamp, err := s.Verify(h, []byte(body), keys, now)
		if err != nil {
			return
		}
		if signed := v.body != ""; signed && body != v.body || !signed && !strings.Contains(value, v.secret) || stamp != want {
			t.Fatalf("%s accepted %q with %q, and the stamp %q", v.scheme, body, h, stamp)
		}
		if _, err := s.Screen(h, keys, now); err != nil {
			t.Fatalf("%s screened out %q: %v", v.scheme, h, err)
		}
	})
}
