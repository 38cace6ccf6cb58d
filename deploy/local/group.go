package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/internal/server/localcluster"
)

// group is the cluster's processes. It restarts none, so that killing one shows what follows.
type group struct {
	cluster *localcluster.Cluster
	bin     string
	members []*member
}

type member struct {
	name, url, readyAt, log string
	cmd                     *exec.Cmd
	exited                  chan struct{}
}

func (g *group) path(name string) string { return filepath.Join(g.cluster.Dir, name) }

func (g *group) start(ctx context.Context) error {
	c := g.cluster
	for i, n := range c.Nodes {
		if err := g.add(n.Name, n.Monitor, "/healthz", c.Command(filepath.Join(g.bin, "nats-server"), i)); err != nil {
			return err
		}
	}
	for _, role := range [][]string{{localcluster.Owner}, {localcluster.Edge, "web"}} {
		cfg, err := c.WriteConfig(role[0], c.TOML(role[0]))
		if err != nil {
			return err
		}
		for i := range 2 {
			addr, err := localcluster.FreeAddress()
			if err != nil {
				return err
			}
			cmd := exec.Command(filepath.Join(g.bin, role[0]), slices.Concat(role[1:], []string{"--config", cfg.Path, "--listen", addr})...)
			if err := g.add(fmt.Sprint(role[0], i+1), addr, "/readyz", cmd); err != nil {
				return err
			}
		}
	}
	for _, m := range g.members {
		if err := m.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) add(name, addr, readyAt string, cmd *exec.Cmd) error {
	m := &member{
		name:    name,
		url:     "http://" + addr,
		readyAt: readyAt,
		log:     g.path(name + ".log"),
		cmd:     cmd,
		exited:  make(chan struct{}),
	}
	log, err := os.Create(m.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = apart()
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // its log says why
		close(m.exited)
	}()
	g.members = append(g.members, m)
	return nil
}

func (m *member) await(ctx context.Context) error {
	for client := (&http.Client{Timeout: 3 * time.Second}); ; {
		if response, err := client.Get(m.url + m.readyAt); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-m.exited:
			return fmt.Errorf("%s has exited; see %s", m.name, m.log)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (g *group) describe() {
	for _, m := range g.members {
		fmt.Printf("%-7s pid %-8d %s\n", m.name, m.cmd.Process.Pid, m.url)
	}
	fmt.Printf(`
The cluster is up, and its logs are in %s. In another terminal, try:

  alias belay='%q --config %q'
  belay cluster
  belay run --session demo --agent shell --yes 'sleep 20; echo done'

Then kill -9 any of the processes above. Ctrl-C stops them all.
`, g.cluster.Dir, filepath.Join(g.bin, "belay"), g.path(localcluster.Edge+".toml"))
}

// stop goes backwards, so that owners drain while NATS is still there.
func (g *group) stop() {
	for _, m := range slices.Backward(g.members) {
		if m.cmd.Process.Signal(syscall.SIGTERM) == nil {
			select {
			case <-m.exited:
			case <-time.After(time.Minute):
			}
		}
		_ = m.cmd.Process.Kill() // it has usually gone
		<-m.exited
	}
}
