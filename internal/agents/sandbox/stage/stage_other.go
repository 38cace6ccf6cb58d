//go:build !linux

package stage

// Scopes reports whether this kernel can keep a sandbox from abstract sockets.
func Scopes() bool { return false }
