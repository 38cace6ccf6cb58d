package streams

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// EmbeddedServerName is the name of a server that runs inside Belay, where Belay
// can see its disk and keeps a ledger of its files.
const EmbeddedServerName = "belay-embedded"

const (
	diskSubject   = "belay.disk"
	purgingPrefix = "belay.purging."
	// diskHorizon is the most of a disk that counts as the store's. On a large
	// disk, a tenth is far more than controls and endings need.
	diskHorizon = 5 << 30
)

// Disk is the space on the disk of an embedded server, in bytes.
type Disk struct {
	Free  uint64 `json:"free"`
	Total uint64 `json:"total"`
	// Failure is why the disk refused a write, until writing works again.
	Failure string `json:"failure,omitempty"`
}

// makeSpace is the advice for a full disk.
const makeSpace = "free some space, or delete sessions and then run `belay compact`"

// CheckRoom fails unless the disk takes writes, and has room to start a turn.
func (d Disk) CheckRoom() error { return d.check(0, RoomForOutput) }

// check fails if the disk refuses writes, or more bytes would take it past a share.
func (d Disk) check(more, share float64) error {
	if err := d.Err(); err != nil {
		return err
	}
	free := float64(d.Free)
	reserve := (1 - share) * float64(min(d.Total, diskHorizon))
	if d.Total > 0 && free-more < reserve {
		return events.ErrStoreFull.With("the store's disk is full: %.0f MiB are free and Belay keeps %.0f MiB in reserve; %s",
			free/mib, reserve/mib, makeSpace)
	}
	return nil
}

// Err is not nil while the disk refuses writes.
func (d Disk) Err() error {
	if d.Failure == "" {
		return nil
	}
	return events.ErrStoreFull.With("the store's disk is full or failing (%s); free some space, and Belay will go on",
		d.Failure)
}

// ReportDisk lets every process see the disk that this one's embedded server uses.
func (s *Store) ReportDisk(measure func() Disk) (stop func(), err error) {
	return s.subscribe(diskSubject, "", func(m *nats.Msg) { _ = m.Respond(plain.JSON(measure())) })
}

// readDisk is zero if nobody reports a disk.
func (s *Store) readDisk(ctx context.Context) Disk {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	var disk Disk
	if reply, err := s.nc.RequestWithContext(ctx, diskSubject, nil); err == nil {
		_ = json.Unmarshal(reply.Data, &disk) // no disk is known, then
	}
	return disk
}

func (s *Store) embedded() bool { return s.nc.ConnectedServerName() == EmbeddedServerName }

// diskFailure is not nil while an embedded server's disk refuses writes.
func (s *Store) diskFailure(ctx context.Context) error {
	if !s.embedded() {
		return nil
	}
	return s.readDisk(ctx).Err()
}

// announcePurge tells an embedded server's ledger that a stream is about to
// shrink, and waits until it has taken note. A purge can remove a whole file
// and leave no trace, which after a crash would otherwise look like a loss.
func (s *Store) announcePurge(ctx context.Context, stream string) (finished func(), err error) {
	switch name := s.nc.ConnectedServerName(); {
	case name == "" && !s.nc.IsClosed():
		return nil, nats.ErrDisconnected
	case name != EmbeddedServerName || !streamNamed(stream).Authoritative():
		return func() {}, nil
	}
	id := []byte(ulid.Make().String())
	if _, err := s.nc.RequestWithContext(ctx, purgingPrefix+stream, id); err != nil {
		return nil, err
	}
	return func() { _ = s.nc.Publish(purgingPrefix+stream, id) }, nil
}

// OnPurge hears of each purge of an authoritative stream before it begins, and
// of those that succeed after they end. If begin fails, the purge is held back.
func OnPurge(nc *nats.Conn, begin func(stream, id string) error, end func(stream, id string)) error {
	_, err := nc.Subscribe(purgingPrefix+"*", func(m *nats.Msg) {
		stream := strings.TrimPrefix(m.Subject, purgingPrefix)
		if m.Reply == "" {
			end(stream, string(m.Data))
		} else if begin(stream, string(m.Data)) == nil {
			_ = m.Respond([]byte("noted"))
		}
	})
	return err
}
