package server

import (
	"context"
	"errors"
	"time"
)

// interruptWait is the most that Ctrl-C waits for turns that may be about to end.
const interruptWait = 5 * time.Second

func interrupted(signals Signals) bool { return errors.Is(context.Cause(signals.Stop), errInterrupted) }

// shutDown hands running turns over after SIGTERM, and stops them after Ctrl-C.
func (o *runningOwner) shutDown(signals Signals) error {
	if !o.setup.guard.mayDrain() {
		return o.setup.guard.damaged()
	}
	timeout := o.setup.cfg.Owner.DrainTimeout.Std()
	end := o.Drain
	message := "waiting for running turns to finish; signal again to hand them over now"
	if interrupted(signals) {
		timeout = min(timeout, interruptWait)
		end = o.Stop
		message = "waiting for running turns to finish; signal again to stop them now"
	}
	if turns := o.Status().Turns; turns > 0 && signals.Hurry.Err() == nil {
		o.setup.log.Warn(message, "turns", turns, "timeout", timeout.String())
	}
	ctx, cancel := context.WithTimeout(signals.Hurry, timeout)
	defer cancel()
	err := end(ctx)
	if turns, tasks := o.HandedOver(); turns+tasks > 0 {
		o.setup.log.Info("left turns running for the next owner",
			"turns", turns, "background_tasks", tasks, "adopt_within", o.setup.cfg.Owner.AdoptWithin.String())
	}
	return err
}

// awaitUnpinned puts a reload off for as long as it would cost a turn.
func (o *runningOwner) awaitUnpinned(signals Signals) error {
	o.traces.beforeReload()
	ctx, cancel := context.WithTimeout(signals.Stop, o.setup.cfg.Owner.DrainTimeout.Std())
	defer cancel()
	return o.AwaitUnpinned(ctx)
}

// suspend ends the owner for the program that is to take its place.
func (o *runningOwner) suspend(signals Signals, next *successor) {
	o.traces.reloading = true
	ctx, cancel := context.WithTimeout(signals.Hurry, o.setup.cfg.Owner.DrainTimeout.Std())
	defer cancel()
	if err := o.Suspend(ctx); err != nil {
		o.setup.log.Warn("the owner did not stop tidily", "error", err)
	}
	next.Owner = o.ID()
	next.Runners = o.runners.Children()
}

// close ends the owner, if nothing else has, and sees its last orders on their way.
func (o *runningOwner) close() {
	o.Kill()
	o.allowSleep()
	o.traces.close()
	o.store.Close()
	_ = o.nc.FlushTimeout(time.Second) // a runner that misses them finds out by itself
}
