package stage

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A stage never reaches main. It must restrict the very thread that then calls exec, and init keeps to one.
func init() {
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[0] == Outer:
		err = outer(os.Args[1:])
	case len(os.Args) > 2 && os.Args[1] == Inner:
		err = inner(os.Args[2], os.Args[3:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Outer, err)
		syscall.Exit(127)
	}
	// Not os.Exit, whose hooks pause for a second under the race detector.
	syscall.Exit(0)
}

// relayed are the signals that ask a program to end. They come to a whole process
// group, and bwrap would die of them and take the agent along with no time to wind up.
var relayed = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

// outer becomes bwrap. The restrictions are made here so that they bind bwrap's own
// process in the sandbox too, which the agent could otherwise take over.
func outer(bwrap []string) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up privileges: %w", err)
	}
	if err := scope(); err != nil {
		return fmt.Errorf("closing abstract sockets with Landlock: %w", err)
	}
	if err := forbidTyping(); err != nil {
		return fmt.Errorf("installing a seccomp filter: %w", err)
	}
	signal.Ignore(relayed...)
	return fmt.Errorf("running %s: %w", bwrap[0], syscall.Exec(bwrap[0], bwrap, os.Environ()))
}

// inner becomes the program at path. With none, it has shown that the sandbox can be entered.
func inner(path string, args []string) error {
	if path == "" {
		return nil
	}
	// Exec resets a signal that has a handler, and not one that is ignored.
	signal.Notify(make(chan os.Signal, 1), relayed...)
	env := os.Environ()
	for i, variable := range env {
		env[i] = strings.TrimPrefix(variable, Held)
	}
	err := syscall.Exec(path, args, env)
	return fmt.Errorf("cannot run %s in the sandbox: %w; if it needs a file that is hidden there, add that to sandbox_read", path, err)
}

// scopesSince is the version of Landlock that came with Linux 6.12.
const scopesSince = 6

// Scopes reports whether this kernel can keep a sandbox from abstract sockets.
func Scopes() bool {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= scopesSince
}

// scope closes abstract sockets, which have no file to hide and are shared along with the network.
// It makes no rule about files, since that would forbid every mount.
func scope() error {
	if !Scopes() {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// forbidTyping keeps a program on somebody's terminal from typing commands for their shell.
// The filter need not tell architectures apart: no other call with one of these numbers
// takes either request as its second argument.
func forbidTyping() error {
	const (
		// Offsets in struct seccomp_data, on a little-endian machine.
		number, request = 0, 24
		// What ioctl is to a 32-bit program, and to an x32 one.
		ioctl32, ioctlX32 = 54, 0x40000000 + 514

		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		answer = unix.BPF_RET | unix.BPF_K
	)
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: equals, K: unix.SYS_IOCTL, Jt: 2},
		{Code: equals, K: ioctl32, Jt: 1},
		{Code: equals, K: ioctlX32, Jf: 3},
		{Code: load, K: request},
		{Code: equals, K: unix.TIOCSTI, Jt: 2},
		{Code: equals, K: unix.TIOCLINUX, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
