//go:build !linux

package proc

// Background fits this program to be one of its helper processes.
func Background(string) {}
