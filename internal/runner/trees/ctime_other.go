//go:build !unix

package trees

// backdated cannot tell here, where files have no time of last change.
func backdated(string) bool { return false }
