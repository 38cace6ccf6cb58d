package audit

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Rejections writes rejected sign-ins to the system log. Anyone can cause one, so
// after ten it writes one a minute, which says how many were left out before it.
type Rejections struct {
	operator *client.Client
	log      *slog.Logger
	limit    *rate.Limiter
	leftOut  atomic.Int64
}

// NewRejections returns the recorder for one edge.
func NewRejections(operator *client.Client, log *slog.Logger) *Rejections {
	return &Rejections{operator: operator, log: log, limit: rate.NewLimiter(rate.Every(time.Minute), 10)}
}

// Record says that from, an address or an account on the surface via, presented
// something that let nobody in. what names its kind, and must not quote it.
func (r *Rejections) Record(ctx context.Context, via, from, what string) {
	if !r.limit.Allow() {
		r.leftOut.Add(1)
		return
	}
	leftOut := r.leftOut.Swap(0)
	if leftOut > 0 {
		what += fmt.Sprintf("; %d more were left out since the last entry", leftOut)
	}
	// Hanging up must not keep an attempt out of the log. The client's patience bounds this.
	err := r.operator.RecordAct(context.WithoutCancel(ctx), events.AdminAct{
		Act: "sign_in.rejected", Subject: from, Detail: what, By: events.Principal{User: via + ":stranger", Via: via},
	})
	if err != nil {
		r.leftOut.Add(leftOut + 1)
		r.log.Warn("could not log a rejected sign-in", "from", from, "error", err)
	}
}
