package streams

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"
)

// readLogs is [Store.readWhole] for the whole log. Each stream's messages come in
// the order stored, and shards are merged by time. It returns where each stream
// stood at the start. A shard that cannot be read to its end does not hide the rest.
func (s *Store) readLogs(
	ctx context.Context, progress func(share float64), visit func(*message) error,
) (ends map[string]uint64, err error) {
	logs, err := s.holding(ctx, Logs)
	if err != nil {
		return nil, err
	}
	if len(logs) == 1 {
		end, err := s.readWhole(ctx, wholeRead{stream: logs[0], progress: progress}, visit)
		return map[string]uint64{logs[0].Name: end}, err
	}

	readers := make([]*logReader, len(logs))
	report := func() {
		var sum float64
		for _, r := range readers {
			sum += r.share
		}
		if progress != nil {
			progress(sum / float64(len(readers)))
		}
	}
	for i, stream := range logs {
		readers[i] = s.newLogReader(ctx, stream, report)
		defer readers[i].stop()
	}
	if err := merge(readers, visit); err != nil {
		return nil, err
	}
	ends = map[string]uint64{}
	var damage Damage
	for i, r := range readers {
		ends[logs[i].Name] = r.end
		damage = append(damage, r.damage...)
	}
	return ends, damage.Err()
}

func merge(readers []*logReader, visit func(*message) error) error {
	for _, r := range readers {
		if err := r.advance(); err != nil {
			return err
		}
	}
	open := slices.Clone(readers)
	for {
		open = slices.DeleteFunc(open, func(r *logReader) bool { return r.head == nil })
		if len(open) == 0 {
			return nil
		}
		earliest := slices.MinFunc(open, func(a, b *logReader) int {
			return cmp.Or(a.headTime.Compare(b.headTime), a.head.time.Compare(b.head.time))
		})
		if err := visit(earliest.head); err != nil {
			return err
		}
		if err := earliest.advance(); err != nil {
			return err
		}
	}
}

// logReader reads one log stream, a message at a time.
type logReader struct {
	next func() (*message, bool)
	stop func()

	head     *message // nil at the end
	headTime time.Time
	share    float64 // how much has been read

	// Set at the end.
	end    uint64
	damage Damage
	err    error
}

func (s *Store) newLogReader(ctx context.Context, stream Stream, report func()) *logReader {
	r := &logReader{}
	read := wholeRead{stream: stream, progress: func(share float64) {
		r.share = share
		report()
	}}
	r.next, r.stop = iter.Pull(func(yield func(*message) bool) {
		r.end, r.err = s.readWhole(ctx, read, func(m *message) error {
			if !yield(m) {
				return errStopped
			}
			return nil
		})
		r.share = 1
		if damage, ok := errors.AsType[Damage](r.err); ok {
			r.damage = damage
			r.err = nil
		}
	})
	return r
}

func (r *logReader) advance() error {
	r.head, _ = r.next()
	if r.head != nil {
		r.headTime = commitTime(r.head)
	}
	return r.err
}

// commitTime is the commit's own, since a restore stores it much later. It is no
// later than the storing, so that an owner's wrong clock cannot hold up a shard.
func commitTime(m *message) time.Time {
	// The time comes before the events, after fields that hold only ids and numbers.
	_, rest, _ := bytes.Cut(m.data, []byte(`"time":"`))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	var own time.Time
	if own.UnmarshalText(text) != nil || own.After(m.time) {
		return m.time
	}
	return own
}
