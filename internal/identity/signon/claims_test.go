package signon

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
)

var configured = config.OIDC{Issuer: "https://id.test", GroupsClaim: "groups", Roles: map[string]events.Role{
	"ops": events.Admin, "dev": events.Driver, "@work.test": events.Viewer,
}}

var cases = []struct {
	token, info string
	role        events.Role
	// name is a pattern for the first.
	name string
}{
	{`{}`, `{}`, "", `user-\w{6}`},
	{`{"groups": ["dev", "ops", "other", 7]}`, `{}`, events.Admin, `user-\w{6}`},
	{`{"groups": "dev", "preferred_username": "admin"}`, `{}`, events.Driver, `admin-\w{6}`},
	{`{"groups": ["OPS", "@work.test"], "name": " <Kim>: O'Lee"}`, `{}`, "", `kim-o-lee-\w{6}`},
	{`{"email": "Kim@Work.test", "email_verified": true}`, `{"groups": ["dev"]}`, events.Driver, `kim@work.test`},
	{`{"email": "kim@work.test", "email_verified": "true"}`, `{}`, events.Viewer, `kim@work.test`},
	{`{"email": "kim@work.test", "email_verified": "false"}`, `{}`, "", `kim-\w{6}`},
	{`{"email": "kim@work.test"}`, `{"email_verified": true}`, "", `kim-\w{6}`},
	{`{"email": "kim@work.test"}`, `{"email": "kim@home.test", "email_verified": true}`, "", `kim@home.test`},
	{`{"email": "kim@sub.work.test", "email_verified": true}`, `{}`, "", `kim@sub.work.test`},
	{`{"email": "kim@work.test@home.test", "email_verified": true}`, `{}`, "", `kim-\w{6}`},
	{`{"email": "kim@wor\u212a.test", "email_verified": true}`, `{}`, "", `kim-\w{6}`},
	{`{"groups": []}`, `{"groups": ["ops"]}`, "", `user-\w{6}`},
}

func merged(token, info string) (claims, bool) {
	var said, more claims
	if json.Unmarshal([]byte(token), &said) != nil || json.Unmarshal([]byte(info), &more) != nil || said == nil {
		return nil, false
	}
	said.add(more)
	return said, true
}

func TestRolesAndNames(t *testing.T) {
	for _, c := range cases {
		said, _ := merged(c.token, c.info)
		id, err := identify(configured, "a b", said)
		named := regexp.MustCompile("^" + c.name + "$").MatchString(id.Names[0])
		if err != nil || id.Role != c.role || !named || id.Account != "https://id.test#a%20b" {
			t.Errorf("%s with %s gave %+v, %v", c.token, c.info, id, err)
		}
	}
}

func TestAPrivateGoogleAccountHasNoDomain(t *testing.T) {
	cfg := configured
	cfg.Issuer = google
	said := claims{"email": "kim@work.test", "email_verified": true}
	private := said.role(cfg)
	said["hd"] = "work.test"
	if managed := said.role(cfg); private != "" || managed != events.Viewer {
		t.Errorf("a private account is %q, and a managed one %q", private, managed)
	}
}

func TestGroupsThatWereLeftOutAreNotNone(t *testing.T) {
	if id, err := identify(configured, "1", claims{"_claim_names": map[string]any{"groups": "elsewhere"}}); err == nil {
		t.Errorf("got %+v", id)
	}
}

func FuzzClaims(f *testing.F) {
	for _, c := range cases {
		f.Add(c.token, c.info, "subject")
	}
	f.Fuzz(func(t *testing.T, token, info, subject string) {
		said, ok := merged(token, info)
		if !ok {
			return
		}
		id, _ := identify(configured, subject, said)
		for _, name := range id.Names {
			usable := events.CheckKey("name", name) == nil && !strings.ContainsAny(name, ": *\n/")
			if !usable || !strings.ContainsAny(name, "-@") {
				t.Errorf("the name %q", name)
			}
		}
		if id.Role != "" && said["groups"] == nil && said["email_verified"] == nil {
			t.Errorf("the role %s, from nothing", id.Role)
		}
	})
}
