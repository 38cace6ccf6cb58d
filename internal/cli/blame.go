package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/commands"
)

func blameCommand(a *app) *cobra.Command {
	var there string
	cmd := &cobra.Command{
		Use: "blame FILE", Short: "Show, for each line that an agent wrote, who asked for it and who allowed it",
		GroupID: groupUse, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			q, err := blameQuery(args[0], there)
			if err != nil {
				return err
			}
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				blame, err := t.Blame(ctx, q)
				switch {
				case err != nil:
					return err
				case t.json:
					return t.out.JSON(blame)
				}
				printBlame(t, blame)
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&there, "path", "", "the file's `path` on the machine that runs the agents, if it is another")
	jsonFlag(cmd, "the lines")
	return cmd
}

func blameQuery(file, there string) (client.BlameQuery, error) {
	path, err := filepath.EvalSymlinks(absolute(file))
	if err != nil {
		return client.BlameQuery{}, fmt.Errorf("cannot read %s: %w", file, err)
	}
	content, err := readRegular(path)
	if err != nil {
		return client.BlameQuery{}, fmt.Errorf("cannot read %s: %w", file, err)
	}
	q := client.BlameQuery{Path: cmp.Or(there, path), Content: content}
	if there == "" {
		q.Read = func(other string) []byte {
			data, _ := readRegular(other) // one that is gone has no lines
			return data
		}
	}
	return q, nil
}

func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return readAtMost(path, client.MaxBlame)
}

// printBlame gives each line its author, so that grep finds both.
func printBlame(t *target, blame client.Blame) {
	const widest = 72
	authors := make([]string, len(blame.Lines))
	width := 0
	for i, line := range blame.Lines {
		if line.Session != "" {
			authors[i] = plain.Line(commands.Author(line))
			width = max(width, min(utf8.RuneCountInString(authors[i]), widest))
		}
	}
	digits := len(strconv.Itoa(len(blame.Lines)))
	for i, line := range blame.Lines {
		t.out.Line(term.Plain, fmt.Sprintf("%-*s %*d│ %s", width, authors[i], digits, line.Line, line.Text))
	}
	if width == 0 {
		t.notes.Line(term.Faint, "No line of it is from a turn that you may see.")
	}
}
