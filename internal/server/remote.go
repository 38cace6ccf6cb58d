package server

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner/remote"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/internal/version"
)

// leastIdle is longer than an owner leaves an idle runner without a word.
const leastIdle = 2 * time.Minute

// Remote is `belay runner`.
type Remote struct {
	Config              *config.Config
	DataDir, URL, Token string
	Out                 io.Writer
	Log                 *slog.Logger
}

// Run serves until it is told to stop, or its token is refused. With check, it only reads the configuration.
func (r Remote) Run(check bool) error {
	hideEnvironment()
	cfg, err := r.settings()
	if err != nil {
		return err
	}
	offers := plain.Line(strings.Join(cfg.Offer.Agents, ", ") + " in " + strings.Join(cfg.Offer.Workspaces, ", "))
	if check {
		fmt.Fprintf(r.Out, "The file is good. It offers %s.\n", offers)
		return nil
	}
	first := true
	cfg.Online = func(w relay.Welcome) {
		if !first {
			r.Log.Info("the runner is online again")
			return
		}
		first = false
		who := strings.Join(append([]string{w.User}, cfg.Offer.Allow...), ", ")
		fmt.Fprintf(r.Out, "The runner %s is online.\n  Offers  %s\n  For     %s\n  Try     belay run --runner %[1]s hello\n",
			plain.Line(w.Name), offers, plain.Line(who))
	}
	return remote.Serve(Notify().Stop, cfg)
}

func (r Remote) settings() (remote.Config, error) {
	file := r.Config
	names, err := r.agentNames()
	if err != nil {
		return remote.Config{}, err
	}
	folders, err := r.folders()
	if err != nil {
		return remote.Config{}, err
	}
	// Trees of its own, so that the server cannot name those of a `belay up` on this machine.
	file.Owner.TreesDir = cmp.Or(file.Owner.TreesDir, filepath.Join(r.DataDir, "runner-trees"))
	roster, err := NewRosterHiding(file, r.DataDir)
	if err != nil {
		return remote.Config{}, err
	}
	drivers := maps.Clone(roster.Drivers)
	maps.DeleteFunc(drivers, func(name string, _ agents.Driver) bool { return !slices.Contains(names, name) })
	if len(file.Approvals.Rules)+len(file.Approvals.Never) > 0 {
		r.Log.Warn("a runner has no approval rules, so those in its file do nothing; the server's apply")
	}

	asOwner := ownerSetup{cfg: file, roster: roster, log: r.Log, dataDir: r.DataDir}.actorsConfig()
	host, _ := os.Hostname() // it is only shown
	return remote.Config{
		URL:   r.URL,
		Token: r.Token,
		Offer: relay.Offer{
			Host:       host,
			Version:    version.String(),
			Agents:     names,
			Workspaces: folders,
			Allow:      file.Runner.Allow,
			Worktrees:  asOwner.Worktrees,
			Setup:      len(asOwner.Files.Setup) > 0,
			Home:       asOwner.Policy.Home,
			TempDir:    asOwner.Policy.TempDir,
			Protected:  asOwner.Policy.Protected,
		},
		Drivers:   drivers,
		Files:     asOwner.Files,
		MaxAgents: file.Owner.MaxAgents,
		Idle:      max(file.Owner.AgentIdle.Std(), leastIdle),
		Log:       r.Log,
	}, nil
}

func (r Remote) fault(format string, args ...any) error {
	return &config.Error{File: r.Config.Path, Err: fmt.Errorf(format, args...)}
}

// agentNames are those that the file names, the default first. Unlike an owner,
// a runner offers no preset for being installed, and no shell.
func (r Remote) agentNames() ([]string, error) {
	names := slices.Sorted(maps.Keys(r.Config.Agents))
	if first := r.Config.Owner.Agent; first != "" {
		names = append([]string{first}, slices.DeleteFunc(names, func(name string) bool { return name == first })...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return r.Config.Agents[name].Disabled })
	if len(names) == 0 {
		return nil, r.fault("a runner runs only the agents that its file lists and does not disable; " +
			"add one, like [agents.claude]")
	}
	return names, nil
}

// folders are the real paths of the workspaces.
func (r Remote) folders() (folders []string, _ error) {
	listed := r.Config.Owner.Workspaces
	if len(listed) == 0 {
		return nil, r.fault(`a runner works only in the folders that its file lists; ` +
			`add them under [owner], like workspaces = ["~/code"]`)
	}
	for _, dir := range listed {
		path, err := workspace.Roots{Allowed: []string{dir}}.Check(dir, "")
		if err != nil {
			return nil, r.fault("owner.workspaces has %s, which is not a folder here", dir)
		}
		folders = append(folders, path)
	}
	return folders, nil
}
