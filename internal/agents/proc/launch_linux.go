package proc

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// The owner sends its keeper one [command], and closes that pipe to end the
// tree. The keeper sends back a started and then an exited, and itself exits
// when it has no child left. Gob keeps bytes that are not UTF-8.
type (
	started struct {
		Pid     int
		Failure string
	}
	exited struct{ Status syscall.WaitStatus }
)

// kept is the owner's side of a keeper.
type kept struct {
	keeper          *exec.Cmd
	orders, reports *os.File
	decoder         *gob.Decoder
	agent           int
}

func launch(c command, stdio []*os.File) (tree, error) {
	// A keeper needs a /proc, and one whose ids are this PID namespace's.
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return launchGroup(c, stdio)
	}
	r, w, err := pipes(2)
	if err != nil {
		return nil, err
	}
	k := &kept{orders: w[0], reports: r[1], decoder: gob.NewDecoder(r[1]), keeper: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName}, Dir: "/",
		Env:        []string{"GOMAXPROCS=1", "GOGC=off", "GOMEMLIMIT=32MiB"}, // so that the collector never wakes an idle keeper
		ExtraFiles: append([]*os.File{r[0], w[1]}, stdio...),
		// A session of its own keeps the terminal and its Ctrl-C from the tree.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	err = k.keeper.Start()
	closeAll(r[0], w[1])
	if err != nil {
		closeAll(k.orders, k.reports)
		return nil, fmt.Errorf("starting its keeper: %w", err)
	}
	if err := k.order(c); err != nil {
		closeAll(k.reports)
		k.end()
		return nil, err
	}
	return k, nil
}

func (k *kept) order(c command) error {
	var report started
	err := gob.NewEncoder(k.orders).Encode(c)
	if err == nil {
		err = k.decoder.Decode(&report)
	}
	switch {
	case err != nil:
		return fmt.Errorf("its keeper did not answer: %w", err)
	case report.Failure != "":
		return errors.New(report.Failure)
	}
	k.agent = report.Pid
	return nil
}

func (k *kept) pid() int { return k.agent }

func (k *kept) wait() error {
	defer closeAll(k.reports)
	var report exited
	if err := k.decoder.Decode(&report); err != nil {
		return errors.New("killed along with its keeper process")
	}
	switch status := report.Status; {
	case status.Signaled():
		return fmt.Errorf("signal: %v", status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Errorf("exit status %d", status.ExitStatus())
	}
	return nil
}

func (k *kept) end() {
	closeAll(k.orders)
	if err := k.keeper.Wait(); err != nil && k.agent != 0 {
		// Someone killed the keeper. The agent's group is all that is in reach.
		_ = syscall.Kill(-k.agent, syscall.SIGKILL)
	}
}
