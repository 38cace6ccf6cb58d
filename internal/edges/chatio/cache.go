package chatio

import (
	"sync"
	"time"
)

// maxEntries bounds a cache, which starts again when it is full.
const maxEntries = 10_000

// Cache remembers what a platform has said. Its zero value is ready.
type Cache[V any] struct {
	mu      sync.Mutex
	entries map[string]entry[V]
}

type entry[V any] struct {
	value V
	asked time.Time
}

// Get returns the value for key if it is younger than maxAge, and otherwise loads it. Errors are not kept.
func (c *Cache[V]) Get(key string, maxAge time.Duration, load func() (V, error)) (V, error) {
	now := time.Now()
	c.mu.Lock()
	e, ok := c.entries[key]
	c.mu.Unlock()
	if ok && now.Sub(e.asked) < maxAge {
		return e.value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	c.keep(key, entry[V]{value, now})
	return value, nil
}

// Put remembers a value that was learned without asking.
func (c *Cache[V]) Put(key string, value V) { c.keep(key, entry[V]{value, time.Now()}) }

// Forget drops a value that may have changed.
func (c *Cache[V]) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}

func (c *Cache[V]) keep(key string, e entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxEntries {
		c.entries = map[string]entry[V]{}
	}
	c.entries[key] = e
}
