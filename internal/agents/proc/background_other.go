//go:build !linux

package proc

import "os/exec"

// Background fits this program to be one of its helper processes.
func Background(string) {}

// StartHelper starts this program as a helper process.
func StartHelper(cmd *exec.Cmd) error { return cmd.Start() }
