package cli

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/upkeep/export"
)

var exportFormats = map[string]func(io.Writer, export.Document) error{
	"md": export.WriteMarkdown, "markdown": export.WriteMarkdown, "html": export.WriteHTML, "htm": export.WriteHTML, "jsonl": export.WriteTurns,
}

func exportCommand(a *app) *cobra.Command {
	var format, output string
	var redact bool
	cmd := &cobra.Command{
		Use:     "export SESSION",
		Short:   "Write a session as Markdown, HTML or JSON Lines",
		GroupID: groupLog,
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&format, "format", "",
		"md, html, or jsonl for verify --file (default the output's extension, or md)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `file` to write (default standard output)")
	cmd.Flags().BoolVar(&redact, "redact", false, "mask what looks like a secret, and leave out images")
	return a.onSession(cmd, func(ctx context.Context, t *target, _ []string) error {
		format = strings.ToLower(cmp.Or(format, strings.TrimPrefix(filepath.Ext(output), "."), "md"))
		write, known := exportFormats[format]
		if !known {
			return usageError("%q is not a format; give --format md, html or jsonl", format)
		}
		meter := a.meter("Exporting")
		defer meter.done()
		document, err := export.Read(ctx, t.session, redact, meter.share)
		if err != nil {
			return err
		}
		return a.writeFile(output, func(w io.Writer) error {
			if format == "jsonl" && !redact {
				return export.WriteLines(ctx, w, t.Client, t.session, meter.share)
			}
			return write(w, document)
		})
	})
}
