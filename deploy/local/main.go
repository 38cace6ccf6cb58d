// Command local runs a cluster on loopback to try: three NATS nodes from
// deploy/nats.conf, two owners and two web edges. Run it from the repository:
//
//	go run ./deploy/local
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/belay/belay/internal/server/localcluster"
)

func main() {
	dir := flag.String("dir", "", "keep the data and logs in this `folder` (default a temporary one)")
	bin := flag.String("bin", "", "a `folder` that has nats-server, owner, edge and belay (default: build them)")
	compose := flag.String("compose", "", "only write certificates and passwords for the Compose file in this `folder`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var err error
	if *compose != "" {
		err = writeSecrets(*compose)
	} else {
		err = run(ctx, *dir, *bin)
	}
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "local:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir, bin string) (err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "belay-cluster"); err != nil {
			return err
		}
		defer func() {
			if err == nil || ctx.Err() != nil { // after a failure, the logs are wanted
				os.RemoveAll(dir)
			}
		}()
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	c, err := localcluster.New(dir, 3)
	if err != nil {
		return err
	}
	if bin == "" {
		bin = filepath.Join(dir, "bin")
		if err := build(ctx, bin); err != nil {
			return err
		}
	}
	if bin, err = filepath.Abs(bin); err != nil {
		return err
	}
	g := &group{cluster: c, bin: bin}
	defer g.stop()
	if err := g.start(ctx); err != nil {
		return err
	}
	g.describe()
	<-ctx.Done()
	fmt.Println("Stopping.")
	return nil
}

func build(ctx context.Context, bin string) error {
	fmt.Println("Building the programs.")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", bin+string(filepath.Separator),
		"github.com/belay/belay/cmd/...", "github.com/nats-io/nats-server/v2")
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// writeSecrets never replaces those of a cluster that may be running.
func writeSecrets(dir string) error {
	tls := filepath.Join(dir, "tls")
	env := ""
	if err := os.Mkdir(tls, 0o700); err != nil {
		return err
	}
	for _, user := range []string{"OWNER", "EDGE", "SYS"} {
		env += fmt.Sprintf("NATS_%s_PASSWORD=p%s\n", user, rand.Text()) // NATS takes a leading digit for a number
	}
	return errors.Join(localcluster.WriteCertificates(tls, "n1", "n2", "n3"), os.WriteFile(filepath.Join(dir, ".env"), []byte(env), 0o600))
}
