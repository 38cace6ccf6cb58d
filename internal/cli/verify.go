package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/verify"
	"github.com/belay/belay/streams"
)

func verifyCommand(a *app) *cobra.Command {
	var file, against, publicKey string
	cmd := &cobra.Command{
		Use:     "verify [SESSION]",
		Short:   "Check that nothing stored is missing, changed or out of order",
		GroupID: groupLog,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var options verify.Options
			options.Against, err = readCheckpoint(against, publicKey)
			if err != nil {
				return err
			}
			var report verify.Report
			switch {
			case file != "" && len(args) > 0:
				return usageError("name a session or give --file, not both")
			case file != "":
				report, err = verifyFile(file, options.Against)
			default:
				report, err = a.verifyStore(cmd, args, options)
			}
			if err != nil {
				return err
			}
			return a.reportFaults(cmd, report, options.Against)
		},
	}
	cmd.Flags().StringVar(&file, "file", "", "check this export in JSON Lines, and no store")
	cmd.Flags().StringVar(&against, "against", "",
		"also check that the logs still hold what this checkpoint `file` signed")
	cmd.Flags().StringVar(&publicKey, "public-key", "",
		"the `key` that signed the checkpoint (default this user's own)")
	jsonFlag(cmd, "the report")
	return cmd
}

func (a *app) verifyStore(cmd *cobra.Command, args []string, options verify.Options) (report verify.Report, err error) {
	err = a.withStore(cmd.Context(), storeUse{open: toRead()}, func(c *storeConnection) error {
		options.Damage, err = c.findDamage(cmd.Context())
		if err != nil {
			return err
		}
		if len(args) > 0 {
			s, err := c.Session(cmd.Context(), args[0])
			if err != nil {
				return errors.Join(err, options.Damage.Err())
			}
			options.Session = s.ID()
		}
		meter := a.meter("Verifying")
		defer meter.done()
		options.Progress = meter.share
		report, err = verify.Store(cmd.Context(), c.store, options)
		return err
	})
	return report, err
}

func verifyFile(path string, against *verify.Checkpoint) (verify.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return verify.Report{}, err
	}
	defer file.Close()
	report, err := verify.File(file, against)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return report, err
}

func (a *app) reportFaults(cmd *cobra.Command, r verify.Report, against *verify.Checkpoint) (err error) {
	out := term.NewOutput(a.out)
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		err = out.JSON(r)
	} else {
		for _, fault := range r.Faults {
			out.Line(term.Bad, fault.String())
		}
		out.Line(term.Plain, fmt.Sprintf("Checked %s in %s, and %s: %s.", describe.Count(r.Events, "event"), describe.Count(r.Sessions, "session"),
			describe.Count(r.Snapshots, "snapshot"), describe.Count(len(r.Faults), "fault")))
		if r.Lost > 0 {
			out.Line(term.Plain, fmt.Sprintf("A repair has marked %s as lost.", describe.Count(r.Lost, "event")))
		}
		if against != nil {
			out.Line(term.Plain, fmt.Sprintf("Compared %s with the checkpoint of %s. Deleted since, as the system log records: %d.",
				describe.Count(r.Checkpointed, "head"), against.Taken.Format(time.RFC3339), len(r.Deleted)))
		}
	}
	if slices.ContainsFunc(r.Faults, func(f verify.Fault) bool { return f.Stream != "" }) {
		return exitError{exitFailed, errors.New("the verification failed: the store is damaged; " + streams.Remedy)}
	}
	if len(r.Faults) > 0 {
		return exitError{exitFailed, errors.New("the verification failed")}
	}
	return err
}
