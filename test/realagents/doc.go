// Package realagents sets up the presets' real programs to run against a
// scripted model. It needs the interop build tag, and Linux.
//
// BELAY_TEST_AGENTS names the npm prefix that they are installed in, and a test
// of an agent that is not there is skipped. Node 22 and bwrap must be on PATH.
//
// These agents contact outside hosts unless they are told not to, so a test
// begins with Isolate, and Setup refuses to work anywhere else:
//
//	if !realagents.Isolate(t) {
//		return
//	}
//	model := httptest.NewServer(mockmodel.New(mockmodel.Options{}))
//	agent := realagents.Setup(t, "codex", model.URL)
//
// The set-up has no permission settings: making an agent ask is its preset's job.
package realagents
