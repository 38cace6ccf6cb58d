package describe

import (
	"fmt"

	"github.com/belay/belay/events"
)

// FullName is a name that leads reader to the session: its own if they created it, and else USER/NAME.
func FullName(s events.Summary, reader events.Principal) string {
	if s.Name == "" || s.Creator.User == "" || s.Creator.Identity() == reader.Identity() {
		return Name(s)
	}
	return s.Creator.User + "/" + s.Name
}

// Place says what a request would run in: "With claude, in /srv/shop".
func Place(s events.Summary) string {
	place := fmt.Sprintf("With %s, in %s", s.Agent, s.Workspace)
	if s.Runner != "" {
		place += " on the runner " + s.Runner
	}
	return place
}
