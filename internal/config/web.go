package config

import (
	"net/url"
	"strings"
	"time"
)

// Web configures the HTTP API and the web app.
type Web struct {
	// URL is where people reach the edge, if that is not its own address. After
	// loading it has no closing slash.
	URL string `toml:"url"`
	// Hosts are the names, besides URL's and localhost, that a request may use.
	Hosts   []string `toml:"hosts"`
	TLSCert string   `toml:"tls_cert" is:"path"`
	TLSKey  string   `toml:"tls_key" is:"path"`
	// SignIn is how long a browser stays signed in.
	SignIn Duration `toml:"sign_in"`
	// Push lets browsers subscribe to notifications. PushAllow lists push services besides the well-known ones.
	Push      bool     `toml:"push"`
	PushAllow []string `toml:"push_allow"`
	OIDC      OIDC     `toml:"oidc"`
}

func defaultWeb() Web {
	return Web{SignIn: Duration(30 * 24 * time.Hour), Push: true, OIDC: defaultOIDC()}
}

func (w *Web) validate(at key) *fault {
	w.URL = strings.TrimSuffix(w.URL, "/")
	if u, err := url.Parse(w.URL); w.URL != "" && (err != nil || u.Hostname() == "" || w.URL != "http://"+u.Host && w.URL != "https://"+u.Host) {
		return bad(at.with("url"), `is not a scheme and a host alone; write it like "https://belay.example.com"`)
	}
	for i, host := range w.Hosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return bad(at.with("hosts", i),
				`is %s; give a name with no scheme, port or wildcard, like "belay.example.com"`, show(host))
		}
	}
	return checkKeyPair(at, w.TLSCert, w.TLSKey)
}
