package acp

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/lazy"
)

// secrets are values that an agent may repeat in its errors, longest first.
type secrets []string

var secretName = lazy.Regexp(`(?i)key|token|secret|password|credential|auth|header`)

func secretsOf(program agents.Program, servers []events.MCPServer) secrets {
	var all []string
	for name, value := range program.Env {
		if secretName().MatchString(name) {
			all = append(all, value)
		}
	}
	for _, s := range servers {
		values := slices.Concat(s.Command, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)), []string{s.URL})
		if u, err := url.Parse(s.URL); err == nil {
			password, _ := u.User.Password()
			values = append(values, password, u.Path)
			values = append(values, slices.Concat(slices.Collect(maps.Values(u.Query()))...)...)
		}
		for _, v := range values {
			// The last word of "Bearer X" or "--token=X" may appear alone.
			all = append(all, v, v[strings.LastIndexAny(v, " =")+1:])
		}
	}
	// Hiding "1" or "true" would only garble the text.
	all = slices.DeleteFunc(all, func(v string) bool { return len(v) < 6 })
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	return text
}
