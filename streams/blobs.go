package streams

import (
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/belay/belay/events"
)

// blobChunk fits NATS's default payload limit even as base64, which is how a
// leader read returns it.
const blobChunk = 512 << 10

func blobPrefix(session string) string { return "belay.blob." + session + "." }

// PutBlob stores bytes for a session. Storing the same ones again is harmless.
func (s *Store) PutBlob(ctx context.Context, session string, data []byte) (events.Blob, error) {
	return s.putBlob(ctx, session, data, func() {})
}

// PutBlobInSteps is [Store.PutBlob] for an owner. It calls step before each of
// its writes, and leaves nothing in a session that another owner has deleted.
func (s *Store) PutBlobInSteps(ctx context.Context, session string, data []byte, step func()) (events.Blob, error) {
	blob, err := s.putBlob(ctx, session, data, step)
	if err != nil {
		return events.Blob{}, err
	}
	return blob, s.undoIfDeleted(ctx, session, blobStream, blobPrefix(session))
}

func (s *Store) putBlob(ctx context.Context, session string, data []byte, step func()) (events.Blob, error) {
	if err := checkTokens(session); err != nil {
		return events.Blob{}, err
	}
	blob, _, err := s.putChunks(ctx, blobPrefix(session), data, step)
	return blob, err
}

// Blob reads a session's blob, and checks it against its hash.
func (s *Store) Blob(ctx context.Context, session string, blob events.Blob) ([]byte, error) {
	if err := checkTokens(session); err != nil {
		return nil, err
	}
	return s.getChunks(ctx, blobStream, blobPrefix(session), blob)
}

// PutBlobFrom is [Store.PutBlobInSteps] in bounded memory, for bytes whose name is
// known. write must produce them, or fail.
func (s *Store) PutBlobFrom(
	ctx context.Context, session string, blob events.Blob, write func(io.Writer) error, step func(),
) error {
	if err := checkTokens(session, blob.SHA256); err != nil {
		return err
	}
	source, sink := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		sink.CloseWithError(write(sink))
	}()
	defer func() {
		_ = source.Close() // it only ends the writer's wait
		<-written
	}()

	checked := blob.Verify(source)
	for n := 0; n*blobChunk < blob.Size; n++ {
		chunk := make([]byte, min(blobChunk, blob.Size-n*blobChunk))
		if _, err := io.ReadFull(checked, chunk); err != nil {
			return err
		}
		step()
		if _, err := s.publish(ctx, chunkSubject(blobPrefix(session), blob, n), nil, chunk); err != nil {
			return err
		}
	}
	return s.undoIfDeleted(ctx, session, blobStream, blobPrefix(session))
}

// OpenBlob is [Store.Blob] in bounded memory. It reads nothing yet.
func (s *Store) OpenBlob(ctx context.Context, session string, blob events.Blob) (io.ReadCloser, error) {
	if err := checkTokens(session, blob.SHA256); err != nil {
		return nil, err
	}
	chunk := func(n int) ([]byte, error) { return s.getChunk(ctx, blobStream, blobPrefix(session), blob, n) }
	return io.NopCloser(blob.Verify(&chunkReader{size: blob.Size, chunk: chunk})), nil
}

type chunkReader struct {
	size   int
	chunk  func(n int) ([]byte, error)
	next   int
	unread []byte
}

func (r *chunkReader) Read(data []byte) (n int, err error) {
	for len(r.unread) == 0 {
		if r.next*blobChunk >= r.size {
			return 0, io.EOF
		}
		r.unread, err = r.chunk(r.next)
		if err != nil {
			return 0, err
		}
		r.next++
	}
	n = copy(data, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func chunkSubject(prefix string, blob events.Blob, n int) string {
	return prefix + blob.SHA256 + "." + strconv.Itoa(n)
}

// putChunks also returns the stream sequence of the first chunk.
func (s *Store) putChunks(
	ctx context.Context, prefix string, data []byte, step func(),
) (blob events.Blob, first uint64, err error) {
	blob = events.BlobOf(data)
	for n, chunk := range slices.Collect(slices.Chunk(data, blobChunk)) {
		step()
		seq, err := s.publish(ctx, chunkSubject(prefix, blob, n), nil, chunk)
		if err != nil {
			return events.Blob{}, 0, err
		}
		if n == 0 {
			first = seq
		}
	}
	return blob, first, nil
}

func (s *Store) getChunks(ctx context.Context, stream, prefix string, blob events.Blob) ([]byte, error) {
	if err := checkTokens(blob.SHA256); err != nil {
		return nil, err
	}
	var data []byte
	for n := 0; n*blobChunk < blob.Size; n++ {
		chunk, err := s.getChunk(ctx, stream, prefix, blob, n)
		if err != nil {
			return nil, err
		}
		data = append(data, chunk...)
	}
	if events.BlobOf(data) != blob {
		return nil, events.ErrCorrupt.With("blob %s does not match its hash", blob.SHA256)
	}
	return data, nil
}

func (s *Store) getChunk(ctx context.Context, stream, prefix string, blob events.Blob, n int) ([]byte, error) {
	m, err := s.last(ctx, stream, chunkSubject(prefix, blob, n))
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, events.ErrNotFound.With("blob %s is not stored", blob.SHA256)
	}
	return m.data, nil
}
