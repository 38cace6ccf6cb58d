package actors

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/streams"
)

const (
	probeEvery = time.Second
	// slowCommit makes an owner unready. stuckCommit outlasts an election, and
	// makes it stop answering so that others take its sessions.
	slowCommit  = 5 * time.Second
	stuckCommit = 20 * time.Second
)

// beat goes on while JetStream is away: nobody could commit then, so an outage
// is no reason to lose this owner's turns.
func (o *Owner) beat() {
	for tick := time.Tick(streams.BeatInterval); ; {
		o.awake.sinceSleep()
		if o.answering() {
			o.store.Beat(o.Status())
		}
		if o.peers.review() {
			offer(o.sweepNow, struct{}{})
		}
		select {
		case <-tick:
		case <-o.ctx.Done():
			return
		}
	}
}

func (o *Owner) probe() {
	for tick := time.Tick(probeEvery); ; {
		ctx, cancel := context.WithTimeout(o.ctx, 2*probeEvery)
		o.peers.probed(o.store.Healthy(ctx) == nil)
		cancel()
		// No other owner could commit to a full store either.
		stuck := min(o.oldestCommit(), o.peers.wellFor()) > stuckCommit && !o.store.Full()
		if !o.stuck.Swap(stuck) && stuck {
			o.cfg.Log.Error("commits are failing although JetStream answers, so other owners may take this one's sessions")
		}
		select {
		case <-tick:
		case <-o.ctx.Done():
			return
		}
	}
}

func (o *Owner) answering() bool { return !o.stuck.Load() }

// oldestCommit is how long the slowest commit in flight has taken so far.
func (o *Owner) oldestCommit() (oldest time.Duration) {
	for _, h := range o.handles() {
		if began := h.writingSince.Load(); began != 0 {
			oldest = max(oldest, time.Since(time.Unix(0, began)))
		}
	}
	return oldest
}

// Ready returns nil if the owner can take work, and otherwise why not.
func (o *Owner) Ready() error {
	oldest := o.oldestCommit()
	switch {
	case o.phase() != serving:
		return errors.New("the owner is draining")
	case o.peers.wellFor() == 0:
		return errors.New("JetStream is not answering")
	case oldest > slowCommit && o.store.Full():
		return fmt.Errorf("the store is full: a commit has not been stored for %s", oldest.Round(time.Second))
	case oldest > slowCommit:
		return fmt.Errorf("a commit has not been stored for %s", oldest.Round(time.Second))
	}
	return o.sweeps.total().err
}

// Status is what the owner tells its pool.
func (o *Owner) Status() streams.Beat {
	host, _ := os.Hostname() // only for people to read
	folders, turns := o.folders.busy()
	return streams.Beat{
		Owner:       o.id,
		Pool:        o.cfg.Pool,
		Host:        host,
		PID:         os.Getpid(),
		Version:     o.cfg.Version,
		Protocol:    runner.Protocol,
		Started:     o.began,
		Agents:      o.agentNames(),
		Sessions:    o.load(),
		MaxSessions: o.cfg.MaxSessions,
		Turns:       turns,
		Runners:     o.overNATS.Count(),
		Adopted:     int(o.adoptions.Load()),
		Draining:    o.phase() != serving,
		Folders:     folders,
	}
}

// Agents counts the sessions that have an agent process, and those waiting for one.
func (o *Owner) Agents() (live, waiting int) { return o.agents.counts() }
