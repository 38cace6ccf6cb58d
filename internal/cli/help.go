package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// helpSection is a heading of `belay --help`. It has the commands that it names, in
// that order, and then those of its group that no section names.
type helpSection struct {
	title, group string
	names        []string
}

// helpSections need not know every command: any that is left over is listed last.
var helpSections = []helpSection{
	{title: "Start here", names: strings.Fields("up run chat sessions watch approve deny stop diff undo")},
	{title: "Sessions", group: groupUse},
	{title: "Turns and conversations", group: groupControl},
	{title: "A session's settings", names: strings.Fields("agent budget instructions mode model move timeout title")},
	{title: "Files and git", names: strings.Fields("blame commit merge redo")},
	{title: "Approvals", names: strings.Fields("answer grants revoke rules")},
	{title: "People and machines", names: strings.Fields("login logout pair runner runners share token unshare user")},
	{title: "The log", group: groupLog},
	{title: "Running Belay", group: groupSetup},
}

// arrangeHelp has the root list its commands by helpSections. Theirs stay as cobra makes them.
func arrangeHelp(root *cobra.Command) {
	for _, section := range helpSections {
		if section.group != "" {
			root.AddGroup(&cobra.Group{ID: section.group, Title: section.title})
		}
	}
	standard := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		if cmd != root {
			return standard(cmd)
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), rootUsage(root))
		return err
	})
}

func rootUsage(root *cobra.Command) string {
	var text strings.Builder
	text.WriteString("Usage:\n  belay COMMAND [flags]\n")
	listed := map[string][]*cobra.Command{}
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() || cmd.Name() == "help" {
			title := sectionOf(cmd)
			listed[title] = append(listed[title], cmd)
		}
	}
	for _, section := range slices.Concat(helpSections, []helpSection{{title: otherCommands}}) {
		commands := listed[section.title]
		if len(commands) == 0 {
			continue
		}
		slices.SortStableFunc(commands, func(a, b *cobra.Command) int { return section.place(a) - section.place(b) })
		fmt.Fprintf(&text, "\n%s:\n", section.title)
		for _, cmd := range commands {
			fmt.Fprintf(&text, "  %-*s %s\n", cmd.NamePadding(), cmd.Name(), cmd.Short)
		}
	}
	fmt.Fprintf(&text, "\nFlags:\n%s\n", root.LocalFlags().FlagUsages())
	text.WriteString("`belay COMMAND --help` says more about a command.\n")
	return text.String()
}

const otherCommands = "Other commands"

func sectionOf(cmd *cobra.Command) string {
	title := otherCommands
	for _, section := range helpSections {
		if slices.Contains(section.names, cmd.Name()) {
			return section.title
		}
		if section.group != "" && section.group == cmd.GroupID {
			title = section.title
		}
	}
	return title
}

func (s helpSection) place(cmd *cobra.Command) int {
	if i := slices.Index(s.names, cmd.Name()); i >= 0 {
		return i
	}
	return len(s.names)
}
