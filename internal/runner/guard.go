package runner

import "time"

// This file is what a runner on someone else's machine needs beyond one on its owner's.

// Guard holds an owner's orders to what the runner's machine allows. Each method
// refuses an order, or puts the machine's own settings in the place of the owner's.
type Guard interface {
	Start(order *Start) error
	Job(job *Job) error
}

// frameLimit is the largest frame that the runner's owner takes.
func (r *Runner) frameLimit() int {
	if r.cfg.Guard != nil {
		return MaxRemoteFrame
	}
	return maxFrame
}

// Orphaned reports whether the runner has missed its owner.
func (r *Runner) Orphaned() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ctx.Err() == nil && !time.Now().Before(r.lease.expires)
}

// LinkLost says that the owner cannot be reached for now, so the agent may get further ahead of it.
func (r *Runner) LinkLost() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conn = nil
	r.lease.end()
	r.spool.acknowledge(0) // a driver that waits for room now has more
}

// QuitIfIdle begins to end the runner if that costs no work, and if no owner has
// spoken to it for a time. It reports whether the runner is ending, for whatever reason.
//
// An owner starts a turn only on a runner that it has heard within [BusyHeartbeat].
// So with a longer time than that, no start is on its way, though an orphan may have missed one.
func (r *Runner) QuitIfIdle(quiet time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	unstored := len(r.spool.frames) > 0 || len(r.spool.text.text) > 0
	worksOn := r.agent != nil && (r.agent.hasTasks || r.agent.wantsTurn)
	if r.turn == nil && !unstored && !worksOn && !r.atJob() && time.Since(r.lease.heard) >= quiet {
		r.quit()
	}
	return r.ctx.Err() != nil
}

// AtJob reports whether the runner has a job that is not yet done.
func (r *Runner) AtJob() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.atJob()
}

func (r *Runner) atJob() bool { return r.hasJob && r.jobDone == nil }

// Sender is the address that a packet says it is from, or "" if it is no packet.
func Sender(data []byte) string {
	p, _ := decodePacket(data)
	return p.from
}

// AnswerExited answers a packet for a runner that no longer exists.
func AnswerExited(network Network, id string, data []byte) {
	if p, ok := decodePacket(data); ok && p.kind != kindClose {
		network.Send(p.from, packet{kind: kindClose, conn: p.conn, from: id, data: []byte(closedExited)}.encode())
	}
}
