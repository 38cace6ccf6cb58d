package streams

import "context"

// DeleteThrough removes every value of the bucket and its parts that was last
// written at or before revision. Revisions of all buckets are in one order.
func (b Bucket[T]) DeleteThrough(ctx context.Context, revision uint64) error {
	return b.store.purgeBelow(ctx, bucketStream, b.prefix+">", revision+1)
}
