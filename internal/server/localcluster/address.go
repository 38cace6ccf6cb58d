package localcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// reservations keeps each socket from the garbage collector, which would close it.
var reservations sync.Map

// FreeAddress returns a loopback address that nothing listens on, and that
// stays free while a program restarts: its port is below those that systems
// give to outgoing connections, and no other caller, in any process, gets it
// until this process exits.
func FreeAddress() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprint("127.0.0.1:", 12000+rand.N(20000))
		if err = reserve(addr); err == nil {
			return addr, nil
		}
	}
	return "", fmt.Errorf("no free port on loopback: %w", err)
}

// reserve uses the UDP port as a lock on the TCP port of the same number. Every
// process sees it, it is not in a listener's way, and it ends with its holder.
func reserve(addr string) error {
	lock, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		lock.Close()
		return err
	}
	reservations.Store(addr, lock)
	return probe.Close()
}
