package server

import (
	"os"
	"runtime/debug"
)

// abortOnCrash makes a panic or a fatal error end the process by SIGABRT. Go's
// own exit status for those is 2, which is also that of a wrong configuration,
// and the service units do not restart after it.
//
// A core file would hold every secret and conversation, so none is written
// unless the operator asks for one with GOTRACEBACK=crash.
func abortOnCrash() {
	if os.Getenv("GOTRACEBACK") != "crash" && forbidCore() == nil {
		debug.SetTraceback("crash")
	}
}
