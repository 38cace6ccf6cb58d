package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/commands"
)

// fileFlags gives a command flags for what its slash command takes as words, and
// takes those out of its hint. The result returns the words, once the flags are parsed.
func fileFlags(cmd *cobra.Command, info *commands.Info) func() []string {
	var files, confirm bool
	var turn string
	var paragraphs []string
	switch flags := cmd.Flags(); info.Name {
	case "undo", "retry":
		info.Hint = strings.TrimSpace(strings.TrimSuffix(info.Hint, "[--files]"))
		flags.BoolVar(&files, "files", false, "put the files back too; if one has changed since, nothing is changed")
		flags.BoolVar(&confirm, "confirm", false,
			"with --files, go ahead although the changes may hold someone else's work")
	case "fork":
		info.Hint = "[name]"
		flags.StringVar(&turn, "turn", "",
			"start after the turn with this `generation`, with its files, in a new worktree")
	case "commit":
		flags.StringArrayVarP(&paragraphs, "message", "m", nil, "the commit's `message` (default the session's title)")
	}
	return func() (words []string) {
		if files {
			words = append(words, "--files")
		}
		if confirm {
			words = append(words, "--confirm")
		}
		if turn != "" {
			words = append(words, "--turn="+turn)
		}
		if len(paragraphs) > 0 {
			words = append(words, strings.Join(paragraphs, "\n\n"))
		}
		return words
	}
}

func diffCommand(a *app) *cobra.Command {
	var turn uint64
	var stat bool
	cmd := &cobra.Command{
		Use:     "diff SESSION",
		Short:   "Print what a session, or one turn, did to files",
		GroupID: groupUse,
		Args:    cobra.ExactArgs(1),
		Long: "Print what a session, or one turn, did to files, as a patch that git apply takes.\n\n" +
			"What people did between turns is left out. Standard error says what else is.",
		Example: "  belay diff demo --stat\n  belay diff demo --turn 2 | git apply --reverse",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("turn") && turn == 0 {
				return exitError{exitUsage, errors.New("--turn counts from 1")}
			}
			return nil
		},
	}
	cmd.Flags().Uint64Var(&turn, "turn", 0, "only the turn with this `generation`")
	cmd.Flags().BoolVar(&stat, "stat", false, "list the files, without the patch")
	jsonFlag(cmd, "the files and their patches")
	return a.onSession(cmd, func(ctx context.Context, t *target, _ []string) error {
		diff, err := t.session.Diff(ctx, turn)
		if err != nil {
			return err
		}
		if t.json {
			for i := 0; stat && i < len(diff.Files); i++ {
				diff.Files[i].Patch = ""
			}
			return t.out.JSON(diff)
		}
		summary := strings.Join(commands.Summary(diff, len(diff.Files)), "\n")
		switch {
		case stat:
			t.out.Line(term.Plain, summary)
		case len(diff.Files) == 0:
			t.notes.Line(term.Faint, summary)
		default:
			err = printPatch(t.out, diff.Patch())
		}
		for _, note := range diff.Notes {
			t.notes.Line(term.Alert, note)
		}
		return err
	})
}

// printPatch is exact, except on a terminal.
func printPatch(out term.Output, patch string) error {
	if !out.Terminal {
		if _, err := io.WriteString(out.W, patch); err != nil {
			return fmt.Errorf("cannot write the patch: %w", err)
		}
		return nil
	}
	styles := map[byte]term.Style{'d': term.Bold, '@': term.Faint, '+': term.Good, '-': term.Bad}
	for line := range strings.Lines(patch) {
		out.Line(styles[line[0]], strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return nil
}
