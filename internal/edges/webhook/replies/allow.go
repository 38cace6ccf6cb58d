package replies

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
)

// ErrNotAllowed says that a callback's address is not one that the route may call.
var ErrNotAllowed = &events.Error{Code: "callback_not_allowed", Message: "the callback's address is not on the route's allowlist"}

// allowlist holds the addresses that a payload or a redirect may lead to.
type allowlist []allowed

// allowed is one entry. Fields left empty match anything.
type allowed struct {
	scheme, port, path string
	host               string // may begin with "*."
	network            netip.Prefix
}

func parseAllowed(entry string) (allowed, error) {
	if network, err := netip.ParsePrefix(entry); err == nil {
		return allowed{network: network}, nil
	}
	full := strings.Contains(entry, "://")
	text := entry
	if !full {
		text = "http://" + entry
	}
	u, err := parseURL(text)
	if err != nil || u.RawQuery != "" || u.User != nil || strings.Contains(strings.TrimPrefix(u.Host, "*.")+u.Path, "*") {
		return allowed{}, fmt.Errorf(`%q will not do; write entries like "https://example.com/replies", "*.example.com", "10.0.0.5:8080" or "10.0.0.0/8"`, entry)
	}
	a := allowed{host: hostOf(u), port: u.Port(), path: strings.TrimSuffix(u.Path, "/")}
	if full {
		a.scheme, a.port = u.Scheme, portOf(u)
	}
	if ip, err := netip.ParseAddr(a.host); err == nil {
		a.host, a.network = "", netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen())
	}
	return a, nil
}

// parseURL never quotes the address, which may hold a token.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || hostOf(u) == "":
		return nil, errors.New("is not an http or https URL")
	case slices.ContainsFunc(strings.FieldsFunc(u.Path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }),
		func(segment string) bool { return segment == ".." || segment == "." }):
		return nil, errors.New("has . or .. in its path")
	}
	return u, nil
}

func hostOf(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".") }

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func originOf(u *url.URL) string { return u.Scheme + "://" + hostOf(u) + ":" + portOf(u) }

// admits judges an address as it is written.
func (l allowlist) admits(u *url.URL) bool {
	host := hostOf(u)
	ip, _ := netip.ParseAddr(host) // A name gives the zero address, which no network holds.
	return u.User == nil && slices.ContainsFunc(l, func(a allowed) bool {
		domain, wild := strings.CutPrefix(a.host, "*")
		return (a.host == host || wild && !ip.IsValid() && strings.HasSuffix(host, domain) || a.network.Contains(ip.Unmap())) &&
			(a.scheme == "" || a.scheme == u.Scheme) && (a.port == "" || a.port == portOf(u)) &&
			strings.HasPrefix(u.Path+"/", a.path+"/")
	})
}

// reaches judges the address that is about to be dialled, whatever name led to
// it. One that is not public must itself be on the list.
func (l allowlist) reaches(to netip.AddrPort) bool {
	ip := to.Addr().Unmap().WithZone("")
	return public(ip) || slices.ContainsFunc(l, func(a allowed) bool {
		return (a.network.Contains(ip) || a.host == "localhost" && ip.IsLoopback()) && (a.port == "" || a.port == strconv.Itoa(int(to.Port())))
	})
}

// reserved are the ranges that netip counts as global, and that lead inside a network.
var reserved = []string{"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "::/96", "64:ff9b::/32", "2002::/16", "fec0::/10"}

func public(ip netip.Addr) bool {
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(network string) bool { return netip.MustParsePrefix(network).Contains(ip) })
}
