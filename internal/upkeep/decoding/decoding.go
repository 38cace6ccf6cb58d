// Package decoding decodes a long run of stored commits on all processors, for
// the tools that read whole logs and spend most of their time on JSON.
package decoding

import (
	"iter"
	"runtime"
	"sync"

	"github.com/belay/belay/events"
)

// batchBytes is enough work to be worth a goroutine. With one batch for each
// processor, it also bounds how far the reading runs ahead.
const batchBytes = 128 << 10

// Item is something that was read, and what [events.DecodeCommit] made of it.
type Item[T any] struct {
	Stored T
	Commit events.Commit
	Err    error
}

type batch[T any] struct {
	items   []Item[T]
	data    [][]byte
	size    int
	decoded sync.WaitGroup
}

func (b *batch[T]) decode() {
	for i, data := range b.data {
		b.items[i].Commit, b.items[i].Err = events.DecodeCommit(data)
	}
}

// Ahead yields what source does, in order and decoded. An error from source comes
// after all that was read before it, and is the last thing yielded.
//
// bytesOf gives an item's commit, or false to leave the item out. It and source
// run on the caller's goroutine, some way ahead of what is yielded.
func Ahead[T any](source iter.Seq2[T, error], bytesOf func(T) ([]byte, bool)) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		var started []*batch[T]
		// drain yields the oldest batches until only keep are left.
		drain := func(keep int) bool {
			for ; len(started) > keep; started = started[1:] {
				started[0].decoded.Wait()
				for _, item := range started[0].items {
					if !yield(item, nil) {
						return false
					}
				}
			}
			return true
		}
		next := new(batch[T])
		start := func() {
			next.decoded.Go(next.decode)
			started = append(started, next)
			next = new(batch[T])
		}

		var failure error
		for stored, err := range source {
			if err != nil {
				failure = err
				break
			}
			if data, wanted := bytesOf(stored); wanted {
				next.items = append(next.items, Item[T]{Stored: stored})
				next.data = append(next.data, data)
				next.size += len(data) + 1
			}
			if next.size >= batchBytes {
				start()
				if !drain(runtime.GOMAXPROCS(0)) {
					return
				}
			}
		}
		start()
		if drain(0) && failure != nil {
			yield(Item[T]{}, failure)
		}
	}
}
