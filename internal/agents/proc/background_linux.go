package proc

import (
	"os"
	_ "unsafe" // for go:linkname
)

// Linking nats-server starts a timer, in an init function, that reads this file
// every second for as long as it can. The package has no switch for it.
//
//go:linkname natsStatFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var natsStatFile string

// Background fits this program to be one of its helper processes, of which a
// machine may have thousands: it takes the helper's name, which top would
// otherwise show as "exe", and stops waking while idle.
//
//go:norace
func Background(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	natsStatFile = ""
}
