package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server"
)

// Owner runs the `owner` program and returns its exit status.
func Owner(args []string) int {
	if process.IsRunner() {
		return server.RunRunner()
	}
	var path, listen string
	var check bool
	root := &cobra.Command{
		Use:   "owner --config FILE",
		Short: "Run the sessions of one pool, on the NATS that the configuration names",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := requiredConfig(path)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("listen") {
				cfg.Owner.Listen = listen
			}
			if check {
				return server.CheckOwner(cfg)
			}
			return server.RunOwner(server.Notify(), cfg, server.NewLog(os.Stderr, cfg.Log))
		},
	}
	root.Flags().StringVar(&path, "config", "", "the configuration `file`")
	root.Flags().StringVar(&listen, "listen", "",
		"the `address` of the health and metrics routes (default owner.listen)")
	checkFlag(root, &check)
	return execute(root, args, os.Stderr)
}

// Edge runs the `edge` program and returns its exit status.
func Edge(args []string) int {
	a := &app{in: os.Stdin, out: os.Stdout, err: os.Stderr}
	var listen string
	var check bool
	known := server.EdgeKinds()
	root := &cobra.Command{
		Use: "edge KIND… --config FILE", Args: cobra.ArbitraryArgs,
		Short: "Run edges on the NATS that the configuration names. Kinds: " + strings.Join(known, ", "),
		RunE: func(_ *cobra.Command, kinds []string) error {
			for _, kind := range kinds {
				if !slices.Contains(known, kind) {
					return usageError("there is no %q edge; the kinds are %s", kind, strings.Join(known, ", "))
				}
			}
			cfg, err := requiredConfig(a.config)
			if err != nil {
				return err
			}
			if check {
				return server.CheckEdges(cfg, kinds)
			}
			slices.Sort(kinds)
			return server.RunEdges(server.Notify(), cfg, slices.Compact(kinds), listen, server.NewLog(os.Stderr, cfg.Log))
		},
	}
	a.flags(root)
	checkFlag(root, &check)
	root.Flags().StringVar(&listen, "listen", "127.0.0.1:7311", "the HTTP `address`; port 0 picks a free one")
	// The editor's edge runs alone, on standard input and output.
	editor := acpCommand(a)
	editor.GroupID = ""
	root.AddCommand(editor)
	return execute(root, args, os.Stderr)
}

func requiredConfig(path string) (*config.Config, error) {
	if path == "" {
		return nil, usageError("--config is required; to try Belay with no configuration, use `belay up`")
	}
	return config.Load(path)
}
