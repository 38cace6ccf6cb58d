package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/doctor"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
)

func doctorCommand(a *app) *cobra.Command {
	var noPrompt bool
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the configuration, NATS, each agent and each chat token",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dataDir, err := config.DataDir(a.data)
			if err != nil {
				return err
			}
			asJSON, _ := cmd.Flags().GetBool("json")
			out := term.NewOutput(a.out)
			status := 0
			for f := range doctor.Run(cmd.Context(), doctor.Options{Config: config.Find(a.config), DataDir: dataDir, Prompt: !noPrompt}) {
				mark, style := "ok  ", term.Plain
				if f.Note {
					mark = "note"
				}
				if !f.OK {
					mark = "FAIL"
					style = term.Bad
					status = exitFailed
					if f.Check == "configuration" {
						status = exitUsage
					}
				}
				if asJSON {
					err = errors.Join(err, out.JSON(f))
					continue
				}
				out.Line(style, fmt.Sprintf("%s  %-15s  %s", mark, f.Check, f.Detail))
				if f.Mend != "" {
					out.Line(term.Plain, fmt.Sprintf("%23sTo mend it: %s.", "", f.Mend))
				}
			}
			if status != 0 {
				return exitError{status: status}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&noPrompt, "no-prompt", false,
		"only start each agent; a prompt costs a few tokens, but some agents notice a missing login only then")
	jsonFlag(cmd, "one finding a line")
	return cmd
}
