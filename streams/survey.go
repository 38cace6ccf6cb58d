package streams

import (
	"context"
	"errors"
	"iter"
	"maps"
	"strings"
)

// Stored is a commit's exact bytes, not yet decoded.
type Stored struct {
	Session string
	Data    []byte
}

func sessionOf(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// Survey yields the commits of one session or, if none is named, of all, the
// system log among them. They come in the order stored, with shards merged by time,
// up to the last that there was at the start. progress hears what share of the way it has
// come. An error is the last thing yielded, and is a [Damage] if some could not be read.
func (s *Store) Survey(ctx context.Context, session string, progress func(share float64)) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		err := s.survey(ctx, session, progress, func(m *message) error {
			if !stray(m) && !yield(Stored{Session: sessionOf(m.subject), Data: m.data}, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Stored{}, err)
		}
	}
}

func (s *Store) survey(
	ctx context.Context, session string, progress func(share float64), visit func(*message) error,
) error {
	if session == "" {
		_, err := s.readLogs(ctx, progress, visit)
		return err
	}
	log, err := s.LogOf(ctx, session)
	if err != nil {
		return err
	}
	_, err = s.readWhole(ctx, wholeRead{stream: log, subject: logSubject(session), progress: progress}, visit)
	return err
}

// LogSizes counts the messages in one session's log, or in each if none is named.
func (s *Store) LogSizes(ctx context.Context, session string) (map[string]uint64, error) {
	sizes := map[string]uint64{}
	add := func(log Stream, filter string) error {
		subjects, _, err := s.subjects(ctx, log.Name, filter)
		for subject, n := range subjects {
			sizes[sessionOf(subject)] = n
		}
		return err
	}
	if session != "" {
		log, err := s.LogOf(ctx, session)
		if err != nil {
			return nil, err
		}
		return sizes, add(log, logSubject(session))
	}
	logs, err := s.holding(ctx, Logs)
	if err != nil {
		return nil, err
	}
	for _, log := range logs {
		if err := add(log, ">"); err != nil { // which the server need not match
			return nil, err
		}
	}
	return sizes, nil
}

// subjects counts the messages on each subject that matches filter. It also
// returns the stream's incarnation.
func (s *Store) subjects(ctx context.Context, stream, filter string) (map[string]uint64, string, error) {
	counts := map[string]uint64{}
	offset := 0
	for {
		info, err := s.info(ctx, stream, filter, offset)
		if err != nil {
			return nil, "", err
		}
		maps.Copy(counts, info.State.Subjects)
		offset += len(info.State.Subjects)
		if len(info.State.Subjects) == 0 || offset >= info.Total {
			return counts, info.Config.Metadata[incarnationKey], nil
		}
	}
}
