// Package large tests turns that are too large to hold whole. They are just past
// the threshold here; test/bench measures the memory that ones of 100 MB take.
package large
