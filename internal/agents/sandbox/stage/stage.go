// Package stage has the two steps on a command's way into a sandbox that this program
// takes itself, one before bubblewrap and one after. Importing it is all that they need.
//
// Go initialises a package once its imports are ready, so the fewer this one
// has, the less of the program each step pays for.
package stage

const (
	// Outer is the argv[0] of the first step, and bubblewrap's command follows it.
	Outer = "belay-sandbox"
	// Inner is the first argument of the second, since older releases of bubblewrap
	// cannot set argv[0]. The program's path and all its arguments follow it.
	Inner = "--belay-sandbox-inside"
	// Held goes before the name of a variable that only the confined program may obey.
	Held = "BELAY_SANDBOX_HELD_"
)
