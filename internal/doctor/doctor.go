// Package doctor tries out a set-up, and says how to mend what fails.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/commands"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/connect"
	"github.com/belay/belay/internal/describe"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/workspace"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Mend says what to do, unless Detail does.
	Mend string `json:"mend,omitempty"`
}

func finding(check, good string, err error, mend string) Finding {
	if err != nil {
		return Finding{Check: check, Detail: err.Error(), Mend: mend}
	}
	return Finding{Check: check, OK: true, Detail: good}
}

// Options says what to check.
type Options struct {
	// Config is the file's path, or empty.
	Config, DataDir string
	// Prompt sends each agent a few words. Some notice a missing login only then.
	Prompt bool
}

// Run yields each finding as it is made.
func Run(ctx context.Context, o Options) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		cfg, roster, err := load(o.Config)
		good := cmp.Or(o.Config, "none, so the defaults apply")
		if !yield(finding("configuration", good, err, "docs/configuration.md lists every key")) || err != nil {
			return
		}

		var checks []func() Finding
		for _, dir := range cfg.Owner.Workspaces {
			checks = append(checks, func() Finding {
				_, err := workspace.Roots{Allowed: []string{dir}}.Check(dir, events.Admin)
				return finding("workspace", dir, err, "create the folder, or take it out of owner.workspaces")
			})
		}
		checks = append(checks, func() Finding { return checkStore(ctx, cfg, o.DataDir) })
		for _, advice := range roster.Advice {
			checks = append(checks, func() Finding { return Finding{Check: "agent", Detail: advice} })
		}
		for _, name := range slices.Sorted(maps.Keys(roster.Drivers)) {
			checks = append(checks, func() Finding { return checkAgent(ctx, name, roster.Drivers[name], o.Prompt) })
		}
		for _, check := range checks {
			if !yield(check()) {
				return
			}
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for _, c := range server.CheckPlatforms(ctx, cfg) {
			mend := fmt.Sprintf("check the tokens in [%s]; docs/%[1]s.md says where they come from", c.Platform)
			if !yield(finding(c.Platform, "signed in as "+c.Bot, c.Err, mend)) {
				return
			}
		}
	}
}

// load also runs the checks that owners and edges make of their own sections.
func load(path string) (cfg *config.Config, roster server.Roster, err error) {
	if cfg, err = config.Load(path); err != nil {
		return nil, roster, err
	}
	if _, err := commands.New(cfg.Commands); err != nil {
		return nil, roster, err
	}
	if _, _, err := webhook.Load(cfg); err != nil {
		return nil, roster, err
	}
	roster, err = server.NewRoster(cfg)
	return cfg, roster, err
}

func checkStore(ctx context.Context, cfg *config.Config, dataDir string) Finding {
	if cfg.NATS.URL == "" {
		c, err := client.Local(dataDir, client.Options{Patience: 5 * time.Second})
		if errors.Is(err, events.ErrUnavailable) {
			return finding("store", "Belay is not running; `belay up` will keep its store in "+dataDir, writable(dataDir), "choose another folder with --data")
		}
		return checkPools(ctx, cfg, c, err, "restart `belay up`, and read what it prints")
	}
	nc, err := connect.Configured(cfg.NATS, "belay doctor")
	if err != nil {
		return finding("store", "", err, "check that NATS is running, and the url, user, password and TLS files in [nats]")
	}
	defer nc.Close()
	c, err := client.New(nc, client.Options{Patience: 5 * time.Second})
	return checkPools(ctx, cfg, c, err, "start an owner, which creates the streams; JetStream must be on, with most of its nodes up")
}

func checkPools(ctx context.Context, cfg *config.Config, c *client.Client, err error, mend string) Finding {
	var pools []client.Pool
	if err == nil {
		defer c.Close()
		if err = c.Healthy(ctx); err == nil {
			pools, err = c.Pools(ctx)
		}
	}
	if err != nil {
		return finding("store", "", err, mend)
	}
	var owners []string
	for _, p := range pools {
		if len(p.Owners) == 0 {
			return finding("store", "", fmt.Errorf("pool %s has work and no owner", p.Name), "start `owner --config FILE` with that pool")
		}
		owners = append(owners, describe.Count(len(p.Owners), "owner")+" in pool "+p.Name)
	}
	if len(owners) == 0 {
		err = fmt.Errorf("NATS answers, and pool %s has no owner", cfg.Owner.Pool)
	}
	return finding("store", "NATS answers, with "+strings.Join(owners, " and "), err, "start `owner --config FILE`")
}

// writable passes a folder that does not exist yet, and leaves it so.
func writable(dir string) error {
	file, err := os.CreateTemp(dir, ".doctor")
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
