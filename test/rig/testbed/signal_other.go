//go:build !linux

package testbed

import (
	"os"
	"os/exec"
	"strconv"
)

func dieWithTest(*exec.Cmd) {}

func freeze(p *os.Process, frozen bool) error {
	return exec.Command("kill", map[bool]string{true: "-STOP", false: "-CONT"}[frozen], strconv.Itoa(p.Pid)).Run()
}
