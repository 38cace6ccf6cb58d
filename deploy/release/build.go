package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	module = "github.com/belay/belay"
	// natsServer ships for Linux, since belay-nats.service needs the version that Belay is tested with.
	natsServer = "github.com/nats-io/nats-server/v2"
)

var programs = []string{"belay", "owner", "edge"}

type target struct{ os, arch string }

var targets = []target{{"linux", "amd64"}, {"darwin", "arm64"}, {"linux", "arm64"}, {"darwin", "amd64"}}

func (t target) String() string { return t.os + "/" + t.arch }

func chooseTargets(list string) (chosen []target, _ error) {
	if list == "" {
		return targets, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		system, arch, _ := strings.Cut(strings.TrimSpace(name), "/")
		t := target{system, arch}
		if !slices.Contains(targets, t) {
			return nil, fmt.Errorf("there is no target %q; the targets are %v", name, targets)
		}
		if !slices.Contains(chosen, t) {
			chosen = append(chosen, t)
		}
	}
	return chosen, nil
}

// env also overrides the builder's own settings that would change the result.
func (t target) env() []string {
	return []string{
		"GOOS=" + t.os, "GOARCH=" + t.arch, "CGO_ENABLED=0",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GOWORK=off", "GOFLAGS=-mod=readonly -buildvcs=false",
	}
}

func (t target) packages() []string {
	if t.os == "linux" {
		return []string{"./cmd/...", natsServer}
	}
	return []string{"./cmd/..."}
}

func linkerFlags(version string) string {
	return "-ldflags=-s -w -X " + module + "/internal/version.release=" + version
}

// build puts the target's programs in the folder bin.
func (t target) build(ctx context.Context, root, version, bin string) error {
	args := append([]string{"build", "-trimpath", linkerFlags(version), "-o", bin + string(filepath.Separator)}, t.packages()...)
	_, err := output(ctx, root, t.env(), "go", args...)
	return err
}

// output runs a program and returns what it printed, trimmed.
func output(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
