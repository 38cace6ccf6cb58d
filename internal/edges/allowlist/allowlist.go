// Package allowlist guards the requests that Belay makes to addresses that came
// from outside: a callback's in a payload, or a browser's push subscription.
//
// An address is judged twice: as it is written, and as it is dialled, whatever its name resolved to.
package allowlist

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// List holds the addresses that may be called.
type List []entry

// entry matches anything in the fields that are left empty.
type entry struct {
	scheme, port, path string
	host               string // may begin with "*."
	network            netip.Prefix
}

// Parse reads entries as an operator writes them.
func Parse(entries []string) (List, error) {
	var list List
	for _, text := range entries {
		e, err := parseEntry(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		list = append(list, e)
	}
	return list, nil
}

func parseEntry(text string) (entry, error) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return entry{network: network}, nil
	}
	full := strings.Contains(text, "://")
	address := text
	if !full {
		address = "http://" + text
	}
	u, err := ParseURL(address)
	if err != nil || u.RawQuery != "" || u.User != nil ||
		strings.Contains(strings.TrimPrefix(u.Host, "*.")+u.Path, "*") {
		const examples = `"https://example.com/replies", "*.example.com", "10.0.0.5:8080" or "10.0.0.0/8"`
		return entry{}, fmt.Errorf("%q will not do; write entries like %s", text, examples)
	}
	e := entry{host: hostOf(u), port: u.Port(), path: strings.TrimSuffix(u.Path, "/")}
	if full {
		e.scheme = u.Scheme
		e.port = portOf(u)
	}
	if ip, err := netip.ParseAddr(e.host); err == nil {
		e.host = ""
		e.network = netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
	}
	return e, nil
}

// ParseURL never quotes the address, which may hold a token. Its errors read on from the address's name.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || hostOf(u) == "" {
		return nil, errors.New("is not an http or https URL")
	}
	segments := strings.FieldsFunc(u.Path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) })
	if slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		return nil, errors.New("has . or .. in its path")
	}
	return u, nil
}

func hostOf(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".") }

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

// Origin is the same for all addresses of one scheme, host and port.
func Origin(u *url.URL) string { return u.Scheme + "://" + hostOf(u) + ":" + portOf(u) }

// Admits judges an address as it is written.
func (l List) Admits(u *url.URL) bool {
	host := hostOf(u)
	ip, _ := netip.ParseAddr(host) // A name gives the zero address, which no network holds.
	return u.User == nil && slices.ContainsFunc(l, func(e entry) bool {
		domain, wild := strings.CutPrefix(e.host, "*")
		sameHost := e.host == host || wild && !ip.IsValid() && strings.HasSuffix(host, domain)
		return (sameHost || e.network.Contains(ip.Unmap())) &&
			(e.scheme == "" || e.scheme == u.Scheme) && (e.port == "" || e.port == portOf(u)) &&
			strings.HasPrefix(u.Path+"/", e.path+"/")
	})
}

// Transport dials only addresses that are public, or on the list themselves. For
// any other it fails with what refusal returns. It has no proxy, since the proxy's
// address would be the one checked.
func (l List) Transport(refusal func(address string) error) *http.Transport {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !l.reaches(to) {
			return refusal(address)
		}
		return nil
	}}
	return &http.Transport{
		DialContext:       dialer.DialContext,
		ForceAttemptHTTP2: true,
		MaxIdleConns:      64,
		IdleConnTimeout:   time.Minute,
	}
}

func (l List) reaches(to netip.AddrPort) bool {
	ip := to.Addr().Unmap().WithZone("")
	return public(ip) || slices.ContainsFunc(l, func(e entry) bool {
		listed := e.network.Contains(ip) || e.host == "localhost" && ip.IsLoopback()
		return listed && (e.port == "" || e.port == strconv.Itoa(int(to.Port())))
	})
}

// reserved are the ranges that netip counts as global, and that lead inside a network.
var reserved = []string{
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"::/96", "64:ff9b::/32", "2002::/16", "fec0::/10",
}

func public(ip netip.Addr) bool {
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(network string) bool { return netip.MustParsePrefix(network).Contains(ip) })
}
