package acp

import (
	"errors"
	"testing"

	"github.com/belay/belay/events"
)

func TestACommandThatLoosensIsRefused(t *testing.T) {
	a := &agent{quirks: quirksOf("Copilot")}
	for text, refused := range map[string]bool{
		"/allow-all": true, " \u200b/Allow-All on": true, "/ yolo": true, "/remote\non": true,
		"/review": false, "use /allow-all": false, "/": false,
	} {
		err := a.refuseUnsafeCommand(events.Prompt{Text: text})
		equal(t, [2]any{text, errors.Is(err, events.ErrUnsupported)}, [2]any{text, refused})
	}
}

func TestAListOfCommandsReadsAsItRuns(t *testing.T) {
	for input, want := range map[string]string{
		`{"commands":["ls","rm a"]}`:                     "ls\nrm a",
		`{"commands":[{"command":"rm","args":["a b"]}]}`: "rm 'a b'",
		`{"command":"ls","commands":["rm a"]}`:           "rm a",
		`{"commands":["echo \\","rm a"]}`:                "",
		`{"commands":["cat <<E","rm a","E"]}`:            "",
		`{"commands":["echo '","rm a","echo '"]}`:        "",
		`{"commands":["ls",7]}`:                          "",
	} {
		equal(t, commandsIn(input), want)
	}
}

func TestAnAllowanceForTheWholeTurnIsTold(t *testing.T) {
	once := permissionOption{Kind: "allow_once", Name: "Yes, proceed"}
	turn := permissionOption{Kind: "allow_once", Name: "Yes, grant these permissions for this turn"}
	equal(t, lastsTheTurn([]permissionOption{turn}), true)
	equal(t, lastsTheTurn([]permissionOption{once, turn}), false)
}

func TestCopilotsErrorTextFailsTheTurn(t *testing.T) {
	t.Parallel()
	a := &agent{config: Config{Name: "it"}, quirks: quirksOf("Copilot")}
	failsWith(t, a.hiddenFailure(&turn{signs: signs{lastText: "Error: 400 no"}}), events.ErrAgentFailed, "it failed: 400 no")
	equal(t, a.hiddenFailure(&turn{signs: signs{lastText: "is an Error: yes"}}) == nil, true)
}
