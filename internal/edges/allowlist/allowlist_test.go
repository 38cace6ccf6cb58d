package allowlist

import (
	"net/netip"
	"testing"
)

// This only compares text and numbers. Nothing is resolved or dialled.
func TestMatching(t *testing.T) {
	l, err := Parse([]string{"https://a.example/replies/", "*.b.example", "c.example:81", "127.0.0.1:9000", "10.1.0.0/16"})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"https://a.example/replies": true, "https://A.example.:443/replies/7?x": true, "http://a.example/replies": false,
		"https://a.example:444/replies": false, "https://a.example/replies2": false, "https://a.example/replies/%2e%2e/x": false,
		"https://a.example.d.example/replies": false, "https://a.example@d.example/replies": false, "https://u@a.example/replies": false,
		"http://x.y.b.example:1": true, "http://b.example": false, "http://xb.example": false, "http://c.example:81": true, "http://c.example": false,
		"http://127.0.0.1:9000": true, "http://127.0.0.1:9001": false, "http://10.1.2.3": true, "http://10.2.0.1": false, "ftp://x.b.example": false,
		"http://./": false,
	} {
		if u, err := ParseURL(address); (err == nil && l.Admits(u)) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
	for address, want := range map[string]bool{
		"203.0.113.9:443": true, "10.1.2.3:1": true, "127.0.0.1:9000": true, "[::ffff:127.0.0.1]:9001": false, "[::1]:9000": false,
		"10.2.0.1:1": false, "[fe80::1]:1": false, "0.0.0.0:9000": false, "100.64.0.1:1": false,
	} {
		if l.reaches(netip.MustParseAddrPort(address)) != want {
			t.Errorf("dialling %s: want %v", address, want)
		}
	}
}
