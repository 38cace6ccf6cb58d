package testbed

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/test/rig/harness"
)

// accountFull is JetStream's code for a write past the account's limit.
const accountFull = 10002

// Fill takes the account to a share of its limit with a stream of ballast. At 1
// it goes on until the server refuses even a small write.
func (c *Cluster) Fill(share float64) (empty func()) {
	c.t.Helper()
	var ballast jetstream.Stream
	var account *jetstream.AccountInfo
	c.insist("a stream for ballast", func(ctx context.Context) (err error) {
		if ballast, err = c.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: "BALLAST", Subjects: []string{"belay.ballast"}}); err == nil {
			account, err = c.JetStream.AccountInfo(ctx)
		}
		return err
	})
	left := int64(share*float64(c.Store)) - int64(account.Store)
	for data := make([]byte, 900<<10); len(data) > 16 && (left > 0 || share >= 1); left -= int64(len(data)) {
		c.insist("ballast to be stored", func(ctx context.Context) error {
			_, err := c.JetStream.Publish(ctx, "belay.ballast", data)
			if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == accountFull {
				data, err = data[:len(data)/4], nil
			}
			return err
		})
	}
	return func() {
		c.insist("ballast to be purged", func(ctx context.Context) error { return ballast.Purge(ctx) })
	}
}

// insist repeats a request until it succeeds.
func (c *Cluster) insist(what string, request func(context.Context) error) {
	c.t.Helper()
	harness.Eventually(c.t, what, func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Second)
		defer cancel()
		return request(ctx) == nil
	})
}
