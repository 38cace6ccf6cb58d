package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

func importCommand(a *app) *cobra.Command {
	var q client.AgentQuery
	var name, id string
	cmd := &cobra.Command{
		Use:     "import [ID]",
		Short:   "List the agents' own sessions for this folder, or bring one in with its history",
		GroupID: groupUse,
		Example: "  belay import --agent claude\n  belay import --agent claude ID --session demo",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 1:
				return errors.New("write it as: belay import --agent NAME [ID] [--session NAME]")
			case len(args) == 1 && args[0] == "":
				return errors.New("the id is empty")
			case cmd.Flags().Changed("session") && name == "":
				return errors.New("--session is empty")
			case len(args) == 0 && name != "":
				return errors.New("--session needs the id of a session to bring in")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				if a.url == "" {
					q.Workspace = absolute(q.Workspace)
				}
				if len(args) == 0 {
					return t.listAgentSessions(ctx, q)
				}
				q.ID = args[0]
				return t.importSession(ctx, q, name, cmp.Or(id, client.NewID()))
			})
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Agent, "agent", "", "the `agent` to ask (default all of them)")
	flags.StringVarP(&name, "session", "s", "", "the session's `name` in Belay (default the agent's id for it)")
	flags.StringVar(&q.Workspace, "workspace", "",
		"the `folder` to list (default the current one, or with --url the owner's)")
	flags.StringVar(&q.Pool, "pool", "", "the `pool` of owners that has the agent")
	idFlag(cmd, &id)
	jsonFlag(cmd, "the list or the receipt")
	return cmd
}

func (t *target) listAgentSessions(ctx context.Context, q client.AgentQuery) error {
	list, err := t.AgentSessions(ctx, q)
	if err != nil {
		return err
	}
	for _, problem := range list.Problems {
		t.notes.Line(term.Alert, problem)
	}
	if t.json {
		return t.out.JSON(list)
	}
	if len(list.Sessions) == 0 {
		t.notes.Line(term.Plain, "No session of an agent's own was found for this folder.")
		return nil
	}
	table := tabwriter.NewWriter(t.out.W, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tAGENT\tACTIVE\tTITLE")
	for _, s := range list.Sessions {
		active := "-"
		if !s.Updated.IsZero() {
			active = describe.Span(time.Since(s.Updated)) + " ago"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			plain.Line(s.ID), plain.Line(s.Agent), active, plain.Line(describe.Brief(s.Title, 60)))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if list.More {
		t.notes.Line(term.Faint, "Older ones are not listed. They can still be brought in by id.")
	}
	t.notes.Line(term.Faint, "To bring one in: "+t.program+" import ID --session NAME")
	return nil
}

func (t *target) importSession(ctx context.Context, q client.AgentQuery, name, id string) error {
	s, r, err := t.Import(ctx, q, name, id)
	t.session = s
	if err != nil {
		return t.refuse(ctx, r, id, err)
	}
	imported, err := s.Imported(ctx, r)
	if err != nil {
		return err
	}
	next := fmt.Sprintf("\nTo go on with it: %s run --session %s TEXT", t.program, t.name())
	return t.done(ctx, r, describe.Imported(imported, s.Summary())+next)
}

// agentID is the form of the ids that Claude Code, Codex and OpenCode give their sessions.
var agentID = lazy.Regexp(`^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|ses_\w{20,})$`)

// lookUpWithin bounds what that check adds to the start of a session.
const lookUpWithin = 30 * time.Second

// checkNotAgents refuses to name a new session after one of an agent's own, which
// is surely the one that was meant. If the agents cannot be asked, the name is just a name.
func (t *target) checkNotAgents(ctx context.Context, spec events.Spec) error {
	if !agentID().MatchString(spec.Name) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpWithin)
	defer cancel()
	list, err := t.AgentSessions(ctx, client.AgentQuery{Pool: spec.Pool, Workspace: spec.Workspace, ID: spec.Name})
	if err != nil || len(list.Sessions) == 0 {
		return nil
	}
	agent := list.Sessions[0].Agent
	return events.ErrExists.With("%s is one of %s's own sessions, and not yet Belay's. To bring it in with its history:\n  %s",
		spec.Name, agent, t.program+" import --agent "+shellQuote(agent)+" "+spec.Name)
}
