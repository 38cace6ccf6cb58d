package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
)

// scrubEvery is the least time between two readings of a running server's files.
const scrubEvery = 10 * time.Minute

// supervise looks after the server until it is closed.
func (s *Server) supervise(scrubNow bool) (err error) {
	s.own, err = s.Connect("belay store")
	if err != nil {
		return err
	}
	err = cmp.Or(streams.OnPurge(s.own, s.recorder.beginPurge, s.recorder.endPurge), s.compactions.listen(s.own), s.own.Flush())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	keepReserve(s.dir)
	s.tasks.Go(func() { s.scrub(ctx, scrubNow) })
	s.tasks.Go(func() {
		if damage := s.run(ctx); damage != nil {
			s.failed <- damage
		}
	})
	return nil
}

// run is the only goroutine that stops and starts the server. It returns when
// ctx ends, or when it has stopped the server for damage.
func (s *Server) run(ctx context.Context) streams.Damage {
	backoff := retry.Backoff{First: recordEvery, Max: 5 * time.Second}
	var notBefore time.Time // of the next restart
	var recordErr error
	for retry.Sleep(ctx, recordEvery) == nil {
		ns := s.nats.Load()
		if ns != nil {
			err := s.recorder.record(ns)
			if err != nil && recordErr == nil {
				s.log.Error("cannot write the store's ledger, so a loss of what is stored from now on could go unnoticed", "error", err)
			}
			recordErr = err
		}

		var err error
		switch {
		case ns != nil && len(s.faults.all()) == 0:
			keepReserve(s.dir)
			err = s.compactions.serve(s.compactAndRestart)
		case time.Now().After(notBefore) && findRoom(s.dir) == nil:
			if time.Since(notBefore) > time.Minute {
				backoff.Reset()
			}
			err = s.restart(func(*inspection) error { return nil })
			notBefore = time.Now().Add(backoff.Next())
			if err == nil {
				s.log.Info("the store has been checked, and takes writes again")
			}
		}
		if damage, ok := errors.AsType[streams.Damage](err); ok {
			s.shutDown()
			return damage
		}
		if err != nil {
			s.shutDown() // and try again
			s.log.Error("could not restart the store", "error", err)
		}
	}
	return nil
}

// restart stops the server, checks its files as a start does, and starts another.
// meanwhile may change the files, and must then bring the inspection up to date.
func (s *Server) restart(meanwhile func(*inspection) error) error {
	s.shutDown()
	for stream := range s.faults.all() {
		// The server wrote it from a state that its files may not have.
		if err := blocks.FolderOf(s.dir, stream).DropIndex(); err != nil {
			return err
		}
	}
	in, err := inspect(s.dir, everyBlock)
	if err != nil {
		return err
	}
	if len(in.damage) > 0 {
		return in.damage
	}
	if err := meanwhile(in); err != nil {
		return err
	}
	return s.open(in)
}

// noteFault runs inside the server, which may be about to cut a block that it
// cannot read. So this is the last chance to copy that block.
func (s *Server) noteFault(stream streams.Stream, f fault) {
	if !s.faults.add(stream.Name, f) {
		return
	}
	if f.write {
		s.log.Error("the store cannot write; Belay will go on once its disk has space", "error", f.cause)
		return
	}
	s.log.Error("the store cannot read one of its files", "error", f.cause)
	if stream.Authoritative() && !s.standIn {
		if err := s.keepBadBlocks(stream); err != nil {
			s.log.Error("could not keep a copy of the damaged files", "error", err)
		}
	}
}

func (s *Server) keepBadBlocks(stream streams.Stream) error {
	found, err := scanStream(s.dir, stream, entry{}, everyBlock, new(bytes.Buffer))
	if err != nil {
		return err
	}
	losses := found.losses(false)
	if len(losses) == 0 {
		return nil
	}
	keepDir := KeepDir(s.dir)
	for _, block := range found.blocks {
		if len(block.gaps) > 0 {
			err = errors.Join(err, keepFile(block.Path, keepDir, s.dir))
		}
	}
	return errors.Join(err, addFindings(s.dir, losses))
}

// scrub reads the files now and then, for the server says nothing of a bad
// checksum. It spends at most a thousandth of its time on that.
func (s *Server) scrub(ctx context.Context, now bool) {
	pause := scrubEvery
	if now {
		pause = 0
	}
	for retry.Sleep(ctx, pause) == nil {
		began := time.Now()
		damage, err := Inspect(s.dir, true)
		if err != nil {
			s.log.Error("could not check the store's files", "error", err)
		}
		for _, loss := range damage {
			s.faults.add(loss.Stream, fault{cause: loss.Problem})
		}
		pause = max(scrubEvery, 1000*time.Since(began))
	}
}
