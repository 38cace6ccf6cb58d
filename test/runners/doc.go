// Package runners tests that a turn outlives its owner: the drivers' conformance
// suite over every transport, and the built programs as they are killed, stopped
// and reloaded.
package runners
