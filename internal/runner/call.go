package runner

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/events"
)

// call is one that has had no result. It is sent again on each new connection.
type call struct {
	frame  []byte
	result chan Result
}

// call waits for an owner's answer, however many owners that takes, and decodes
// it into value unless that is nil.
func (r *Runner) call(ctx context.Context, request Call, value any) error {
	r.mu.Lock()
	r.lastCall++
	request.ID = r.lastCall
	c := &call{frame: encodeMessage(Frame{Call: &request}), result: make(chan Result, 1)}
	if len(c.frame) > r.frameLimit() {
		r.mu.Unlock()
		return events.ErrTooLarge.With("the agent sent a file of %d bytes, which is more than a runner can pass on",
			len(request.Data))
	}
	r.calls[request.ID] = c
	r.spoolText()
	if r.conn != nil {
		r.conn.write(c.frame)
	}
	r.flush()
	r.mu.Unlock()

	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.calls, request.ID)
	}()
	select {
	case result := <-c.result:
		if result.Error != nil {
			return result.Error
		}
		if value == nil {
			return nil
		}
		return json.Unmarshal(result.Value, value)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.ctx.Done():
		return errQuit
	}
}

func (r *Runner) finishCall(result Result) {
	if c := r.calls[result.Call]; c != nil {
		delete(r.calls, result.Call)
		c.result <- result
	}
}

func (r *Runner) load(ctx context.Context, blob events.Blob) (data []byte, err error) {
	err = r.call(ctx, Call{Method: Load, Blob: &blob}, &data)
	return data, err
}

func (r *Runner) save(ctx context.Context, data []byte) (blob events.Blob, err error) {
	err = r.call(ctx, Call{Method: Save, Data: data}, &blob)
	return blob, err
}
