package discord

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/chat"
)

const everyRoute = "*"

// limits keeps requests from buckets that are known to be empty. Discord blocks
// an address that earns too many 429s.
type limits struct {
	mu    sync.Mutex
	until map[string]time.Time
}

// routeOf names the bucket that a request counts against: its method,
// and its path as far as the first id and one word more.
func routeOf(method, path string) string {
	path, _, _ = strings.Cut(path, "?")
	parts := strings.Split(path, "/")
	switch {
	case parts[1] == "interactions" || parts[1] == "webhooks": // a token follows the id
		parts = parts[:3]
	case parts[len(parts)-1] == "threads":
		parts = append(parts[:3], "threads")
	}
	return method + " " + strings.Join(parts[:min(len(parts), 4)], "/")
}

func (l *limits) hold(route string, d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until == nil {
		l.until = map[string]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(l.until, func(_ string, until time.Time) bool { return until.Before(now) })
	l.until[route] = now.Add(d)
}

func (l *limits) check(route string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range []string{everyRoute, route} {
		if wait := time.Until(l.until[key]); wait > 0 {
			return &chat.RateLimitError{RetryAfter: wait, Global: key == everyRoute}
		}
	}
	return nil
}
