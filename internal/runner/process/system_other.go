//go:build !unix

package process

import "syscall"

// Supported reports whether runners can be processes of their own on this system.
const Supported = false

func detached() *syscall.SysProcAttr { return nil }

// Inherit has nothing to do, since no program is replaced here.
func (s *Spawner) Inherit([]int) {}
