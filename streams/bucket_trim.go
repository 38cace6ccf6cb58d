package streams

import "context"

// DeleteThrough removes every value of the bucket and its parts that was last
// written at or before revision. Revisions of all buckets are in one order.
func (b Bucket[T]) DeleteThrough(ctx context.Context, revision uint64) error {
	return b.store.purgeBelow(ctx, bucketStream, b.prefix+">", revision+1)
}

// Clear removes every value of a bucket, or of a part, that will never be written again.
func (b Bucket[T]) Clear(ctx context.Context) error {
	return b.store.purgeAll(ctx, bucketStream, b.prefix+">")
}
