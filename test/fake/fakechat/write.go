package fakechat

import (
	"math"
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

// Writes that were on their way when a limit was announced are no violation.
// They arrive soon, and they are few.
const (
	inFlightTime   = 500 * time.Millisecond
	inFlightWrites = 3
)

// A hold is a rate limit on a chat.
type hold struct {
	from, until time.Time
	// strict says that the test set it, so that a write before its end is a
	// violation. Under random faults it is only refused: a process that was just
	// started, or that lost the answer, cannot know of the limit.
	strict bool
	early  int
}

// A Rate is a documented limit: N calls with this key in a period.
type Rate struct {
	Key string
	N   int
	Per time.Duration
}

// Take counts a call against rates. It returns how long the caller must wait, if the call is refused.
func (c *Core) Take(rates ...Rate) time.Duration {
	now := time.Now()
	for _, r := range rates {
		n := float64(r.N) * c.scale
		if c.buckets[r.Key] == nil {
			c.buckets[r.Key] = rate.NewLimiter(rate.Limit(n/r.Per.Seconds()), int(math.Ceil(n)))
		}
		if lack := 1 - c.buckets[r.Key].TokensAt(now); lack > 0 {
			c.Counts["limit"]++
			return max(time.Duration(lack/n*float64(r.Per)), time.Millisecond)
		}
	}
	for _, r := range rates {
		c.buckets[r.Key].AllowN(now, 1)
	}
	return 0
}

// Left says how many more calls a rate allows now, and how long it takes to allow another.
func (c *Core) Left(r Rate) (calls int, refill time.Duration) {
	calls = int(float64(r.N) * c.scale)
	if b := c.buckets[r.Key]; b != nil {
		calls = int(b.Tokens())
	}
	return calls, time.Duration(float64(r.Per) / float64(r.N) / c.scale)
}

// Write makes a write to a chat, unless a rate limit or a fault befalls it.
func (c *Core) Write(chatID string, write func() Reply, rates ...Rate) Reply {
	to := c.Chats[chatID]
	if to == nil {
		return write()
	}
	if wait := c.held(to); wait > 0 {
		c.Counts["limit"]++
		return c.protocol.Limited(wait)
	}
	if wait := c.Take(rates...); wait > 0 {
		return c.protocol.Limited(wait)
	}
	if c.random.Float64() < c.faults.Fail {
		c.Counts["fail"]++
		return Reply{Status: http.StatusBadGateway, Body: []byte("<html><h1>502 Bad Gateway</h1></html>")}
	}
	reply := write()
	c.Counts["write"]++
	if reply.drop = c.random.Float64() < c.faults.Drop; reply.drop {
		c.Counts["drop"]++
	}
	return reply
}

// held returns what is left of the chat's limit, which this write may begin.
func (c *Core) held(to *Chat) time.Duration {
	now := time.Now()
	switch limit := &to.limit; {
	case now.Before(limit.until):
		if limit.early++; limit.strict && (now.Sub(limit.from) > inFlightTime || limit.early > inFlightWrites) {
			c.Violate("a write to %s came %s before its retry time", to.ID, limit.until.Sub(now))
		}
	case to.nextLimit > 0:
		*limit, to.nextLimit = hold{from: now, until: now.Add(to.nextLimit), strict: true}, 0
	case c.random.Float64() < c.faults.Limit:
		*limit = hold{from: now, until: now.Add(c.protocol.ShortestLimit)}
	}
	return max(to.limit.until.Sub(now), 0)
}

// WholeSeconds rounds a wait up.
func WholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
