package cli

import "github.com/spf13/cobra"

// commandTable lists the commands of `belay`, apart from those that
// controlCommands makes from the registry of slash commands.
var commandTable = []func(*app) *cobra.Command{
	acpCommand,
	answerCommand,
	approveCommand,
	auditCommand,
	backupCommand,
	blameCommand,
	chatCommand,
	checkpointCommand,
	clusterCommand,
	compactCommand,
	denyCommand,
	diffCommand,
	doctorCommand,
	downCommand,
	exportCommand,
	heldCommand,
	importCommand,
	initCommand,
	nativeCommand,
	pairCommand,
	pruneCommand,
	receiptCommand,
	reloadCommand,
	repairCommand,
	replayCommand,
	restoreCommand,
	routesCommand,
	runCommand,
	sessionsCommand,
	showCommand,
	threadCommand,
	tokenCommand,
	upCommand,
	userCommand,
	verifyCommand,
	watchCommand,
}
