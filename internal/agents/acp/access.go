package acp

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/jsonrpc"
)

// logInWithKey reports whether an agent that lacked a login has taken the key in its environment.
func (a *agent) logInWithKey(ctx context.Context) bool {
	hasKey := slices.ContainsFunc(a.quirks.keyVariables, func(name string) bool {
		return a.config.Program.Env[name] != ""
	})
	return hasKey && a.conn.Call(ctx, "authenticate", object{"methodId": "api-key"}, nil) == nil
}

// checkTrust gives a notice if Gemini CLI is ignoring something that people meant it
// to use. The only sign of its distrust is that it refuses a looser mode. No prompt
// has been sent yet, and keepMode comes next.
func (a *agent) checkTrust(ctx context.Context) {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(a.launch.Workspace, name))
		return err == nil
	}
	if !a.quirks.folderTrust || a.config.Mode == "" ||
		len(a.launch.MCP) == 0 && !exists("GEMINI.md") && !exists(".gemini") {
		return
	}
	const looser = "autoEdit"
	err := call(ctx, a, "session/set_mode", object{"sessionId": a.sessionID, "modeId": looser}, func(sessionResult) {
		a.settings.mode = looser
	})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && strings.Contains(detail(refusal), "untrusted") {
		a.notice("folder_untrusted", "This folder is not trusted. %s", geminiDistrusts)
	}
}
