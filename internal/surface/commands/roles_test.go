package commands_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// Each command's role is the one in the docs' table, and the one that the actor enforces.
func TestRolesAreAsDocumented(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "approvals.md"))
	harness.Must(t, err)
	documented := map[string]events.Role{}
	for _, row := range regexp.MustCompile("(?m)^\\| `/(\\w+)[^`]*` \\| (\\w+) \\|").FindAllStringSubmatch(string(doc), -1) {
		documented[row[1]] = events.Role(row[2])
	}

	r, ctx := rig.Up(t), harness.Context(t)
	harness.Must(t, r.Client.AddUser(ctx, events.User{Name: "kim", Role: events.Admin}))
	as := func(role events.Role) *client.Client { return r.Client.As(events.Principal{User: "kim", Role: role}) }
	args := map[string]string{
		"attach": "attach", "queue": "x", "steer": "x", "title": "x", "model": "small", "mode": "dont_ask", "revoke": "all",
		"budget": "9", "share": "everyone", "unshare": "everyone", "move": ".", "delete": "confirm",
		"agent": "other", "instructions": "x", "native": "back", "timeout": "none",
	}
	forbidden := func(name string, role events.Role) bool {
		own, err := as(role).Session(ctx, name)
		harness.Must(t, err)
		res, _ := newSurface(t, as(role), own, config.Commands{}).handle("", "/"+name+" "+args[name])
		if res.Submit != nil {
			receipt, err := own.Run(ctx, *res.Submit)
			return errors.Is(cmp.Or(err, receipt.Err()), events.ErrForbidden)
		}
		return res.Refusal != nil && errors.Is(res.Refusal, events.ErrForbidden)
	}

	weaker := map[events.Role]events.Role{events.Driver: events.Viewer, events.Approver: events.Driver, events.Admin: events.Approver}
	list := newSurface(t, r.Client, nil, config.Commands{}).List()
	for _, info := range list {
		if documented[info.Name] != info.Role {
			t.Errorf("%s needs %s, and the docs say %q", info.Name, info.Role, documented[info.Name])
		}
		own, err := as(events.Admin).Open(ctx, events.Spec{Name: info.Name})
		harness.Must(t, err)
		// These are decided by role only when there is a turn or a grant to aim at.
		if s := newSurface(t, r.Client, own, config.Commands{}); strings.Contains("stop discard continue revoke", info.Name) {
			if s.ask(); info.Name == "revoke" {
				s.allow(events.ScopeAll)
			}
		}
		if role := weaker[info.Role]; role != "" && !forbidden(info.Name, role) {
			t.Errorf("a %s may use %s", role, info.Name)
		}
		if forbidden(info.Name, info.Role) {
			t.Errorf("a %s may not use %s", info.Role, info.Name)
		}
	}
	if len(documented) != len(list) {
		t.Errorf("the docs list %d commands, and there are %d", len(documented), len(list))
	}
}
