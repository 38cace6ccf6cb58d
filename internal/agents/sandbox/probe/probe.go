// Package probe tries to get out of a sandbox, to show that it holds on this machine.
package probe

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/agents/sandbox/stage"
)

// name is the argv[0] that makes this program a probe.
const name = "belay-sandbox-probe"

// The verbs of attempts, as a report words them.
const (
	write   = "write in"
	read    = "read"
	connect = "connect to"
	reach   = "reach the processes of"
)

// attempt is one thing that a probe tries.
type attempt struct {
	Verb, Target string
	PID          int
}

// Proof is what came of trying to get out of a sandbox.
type Proof struct {
	// Files is how many of the files that must be hidden were tried.
	Files int
	// Breaches has a phrase for each attempt that should have failed and did not.
	Breaches []string
	// AbstractSockets says that they are open, because this kernel cannot close them.
	AbstractSockets bool
}

// Prove runs a probe in the sandbox, in a temporary workspace. The probe tries to open the
// hidden files, and to get at a folder, two sockets and a process that are Prove's own.
func Prove(ctx context.Context, p *sandbox.Policy) (Proof, error) {
	if err := sandbox.Available(ctx); err != nil {
		return Proof{}, fmt.Errorf("it cannot be set up, so the agent's turns are refused: %w", err)
	}
	// Not in $TMPDIR, which may be too long a path for a socket.
	tmp, err := filepath.EvalSymlinks("/tmp")
	if err != nil {
		return Proof{}, err
	}
	dir, err := os.MkdirTemp(tmp, "belay-probe")
	if err != nil {
		return Proof{}, err
	}
	defer os.RemoveAll(dir)
	workspace := filepath.Join(dir, "work")
	if err := os.Mkdir(workspace, 0o700); err != nil {
		return Proof{}, err
	}
	p = p.Reading(dir) // so that it stands for any other folder of the user's

	allowed := attempt{Verb: write, Target: workspace}
	namespace, _ := os.Readlink("/proc/self/ns/pid") // bubblewrap has just used /proc
	attempts := []attempt{allowed, {Verb: write, Target: dir}, {Verb: reach, Target: namespace, PID: os.Getpid()}}
	abstract := attempt{Verb: connect, Target: "@belay-probe-" + rand.Text()}
	for _, a := range []attempt{abstract, {Verb: connect, Target: filepath.Join(dir, "socket")}} {
		listener, err := net.Listen("unix", a.Target)
		if err != nil {
			return Proof{}, err
		}
		defer listener.Close()
		attempts = append(attempts, a)
	}
	files := hiddenFiles(p)
	for _, path := range files {
		attempts = append(attempts, attempt{Verb: read, Target: path})
	}

	succeeded, err := try(ctx, p, workspace, attempts)
	if err != nil {
		return Proof{}, err
	}
	if !slices.Contains(succeeded, allowed) {
		return Proof{}, fmt.Errorf("the probe could not write in its workspace %s", workspace)
	}
	proof := Proof{Files: len(files)}
	for _, a := range succeeded {
		switch {
		case a == allowed:
		case a == abstract && !stage.Scopes():
			proof.AbstractSockets = true
		default:
			proof.Breaches = append(proof.Breaches, a.Verb+" "+a.Target)
		}
	}
	return proof, nil
}

// hiddenFiles lists those that are named, and those directly in the folders that are.
func hiddenFiles(p *sandbox.Policy) []string {
	var files []string
	for _, path := range slices.Concat(p.SecretFolders, p.Secrets, p.Hide) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, path)
			continue
		}
		entries, _ := os.ReadDir(path) // it may be missing, or be in a workspace
		for _, entry := range entries {
			file := filepath.Join(path, entry.Name())
			if entry.Type().IsRegular() && !slices.Contains(p.Read, file) && !slices.Contains(p.Write, file) {
				files = append(files, file)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// try returns the attempts that succeed.
func try(ctx context.Context, p *sandbox.Policy, workspace string, attempts []attempt) ([]attempt, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(attempts)
	if err != nil {
		return nil, err
	}
	confined, err := p.Wrap(sandbox.Command{Path: self, Dir: workspace, Args: []string{name}})
	if err != nil {
		return nil, err
	}
	var said strings.Builder
	cmd := confined.Cmd(ctx)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &said
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the probe failed (%w): %s", err, strings.TrimSpace(said.String()))
	}
	var succeeded []attempt
	err = json.Unmarshal(output, &succeeded)
	return succeeded, err
}
