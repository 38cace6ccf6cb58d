package streams

import (
	"context"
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

// logFilter matches one session's log, or every log if none is named.
func logFilter(session string) (string, error) {
	if session == "" {
		return ">", nil // which the server need not match
	}
	return logSubject(session), checkTokens(session)
}

// Survey yields the commits of one session or, if none is named, of all, the
// system log among them. They come in the order stored, up to the last that
// there was at the start. progress hears what share of the way it has come. An
// error is the last thing yielded.
func (s *Store) Survey(ctx context.Context, session string, progress func(share float64)) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		filter, err := logFilter(session)
		var info streamInfo
		if err == nil {
			info, err = s.info(ctx, logStream, "", 0)
		}
		if err != nil {
			yield(Stored{}, err)
			return
		}
		n, end := 0, info.State.LastSeq
		for m, err := range s.scan(ctx, logStream, filter, 0) {
			if err != nil {
				yield(Stored{}, err)
				return
			}
			if m.seq > end || !stray(m) && !yield(Stored{sessionOf(m.subject), m.data}, nil) {
				return
			}
			if n++; n%1024 == 0 {
				progress(float64(m.seq) / float64(end))
			}
		}
	}
}

// LogSizes counts the messages in one session's log, or in each if none is named.
func (s *Store) LogSizes(ctx context.Context, session string) (map[string]uint64, error) {
	filter, err := logFilter(session)
	if err != nil {
		return nil, err
	}
	subjects, _, err := s.subjects(ctx, logStream, filter)
	sizes := make(map[string]uint64, len(subjects))
	for subject, n := range subjects {
		sizes[sessionOf(subject)] = n
	}
	return sizes, err
}

// subjects counts the messages on each subject that matches filter.
func (s *Store) subjects(ctx context.Context, stream, filter string) (counts map[string]uint64, incarnation string, err error) {
	counts = map[string]uint64{}
	for offset := 0; ; {
		info, err := s.info(ctx, stream, filter, offset)
		if err != nil {
			return nil, "", err
		}
		maps.Copy(counts, info.State.Subjects)
		if offset += len(info.State.Subjects); len(info.State.Subjects) == 0 || offset >= info.Total {
			return counts, info.Config.Metadata[incarnationKey], nil
		}
	}
}
