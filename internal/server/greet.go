package server

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

func (u Up) greet(roster Roster, link string) {
	agent := roster.Default
	runsAgents := roster.Drivers[agent] != nil
	if !runsAgents {
		agent = "none by default, since those here are turned off"
	}
	fmt.Fprintf(u.Out, "Belay is up.\n\n  data   %s\n  agent  %s\n", u.DataDir, agent)
	prompt := "What does this project do?"
	if agent == shellAgent {
		prompt = "echo hello from Belay"
		if u.Config.Owner.Agent == "" {
			fmt.Fprintln(u.Out, "\nNo coding agent was found, so the default agent is the shell: it runs each prompt as a command, once you allow it.")
		}
	}
	for _, advice := range roster.Advice {
		fmt.Fprintln(u.Out, advice)
	}
	if link != "" {
		fmt.Fprintf(u.Out, "\nOpen this in a browser. It signs you in once; `belay token link` makes another.\n\n  %s\n", link)
	}
	if runsAgents {
		fmt.Fprintf(u.Out, "\nIn another terminal, try:\n\n  %[1]s run --session demo %[2]q\n  %[1]s sessions\n",
			u.Hint, prompt)
	}
	fmt.Fprintln(u.Out, "\nPress Ctrl-C to stop.")
}

func (u Up) sayAdopted(session events.Summary) {
	name := plain.Line(cmp.Or(session.Name, session.Title, session.ID))
	fmt.Fprintf(u.Out, "Adopted the running turn of session %s.\n", name)
}

func (u Up) sayLeftRunning(turns, tasks int) {
	var left []string
	if turns > 0 {
		left = append(left, describe.Count(turns, "turn"))
	}
	if tasks > 0 {
		left = append(left, describe.Count(tasks, "background task"))
	}
	if len(left) == 0 {
		return
	}
	fmt.Fprintf(u.Out, "Left %s running, to be adopted if Belay is up again within %s. To stop the agents now, run:\n\n  %s down\n",
		strings.Join(left, " and "), u.Config.Owner.AdoptWithin, u.Hint)
}
