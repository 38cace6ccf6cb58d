package acp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// Beside its mode, an agent may have commands and options by which whoever can
// write a prompt could stop it from asking.

// refuseUnsafeCommand returns an error for a prompt that is one of those commands.
func (a *agent) refuseUnsafeCommand(prompt events.Prompt) error {
	rest, isCommand := strings.CutPrefix(strings.TrimLeftFunc(prompt.Text, unseen), "/")
	words := strings.FieldsFunc(strings.ToLower(rest), unseen)
	if !isCommand || prompt.Literal || len(words) == 0 || !slices.Contains(a.quirks.unsafeCommands, words[0]) {
		return nil
	}
	return events.ErrUnsupported.With("/%s was not sent to %s, since it could then act without Belay's approvals",
		words[0], a.config.Name)
}

// turnAllowAllOff comes before each prompt, since the agent's own settings may turn it on.
func (a *agent) turnAllowAllOff(ctx context.Context) error {
	option := a.quirks.allowAllOption
	if option == "" {
		return nil
	}
	params := object{"sessionId": a.sessionID, "configId": option, "value": "off"}
	if err := call(ctx, a, "session/set_config_option", params, a.settings.read); err != nil {
		return fmt.Errorf("its option %q cannot be turned off, so it might act without asking: %w", option, err)
	}
	return nil
}

// lastsTheTurn reports whether the only "once" on offer is for the whole turn, as
// with Codex's request for a set of permissions.
func lastsTheTurn(options []permissionOption) bool {
	i := slices.IndexFunc(options, func(o permissionOption) bool { return o.Kind == "allow_once" })
	return i >= 0 && strings.HasSuffix(options[i].Name, "for this turn")
}
