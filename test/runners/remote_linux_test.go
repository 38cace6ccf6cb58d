package runners

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func TestAFirstPromptWaitsForARunnerThatHasNeverConnected(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	l := newLaptop(t, server, "[agents.shell]\npass_env = [\"BELAY_TOKEN\", \"BELAY_*\"]\n")
	l.kim("runners").Want(0, "laptop", "never connected")
	s := l.submit("s", "first", "hello")
	harness.Until(t, s, "a reason", func(s *events.State) bool { return strings.Contains(s.Waiting, "laptop is offline") })
	l.kim("show", "s").Want(0, "queued: the runner laptop is offline")

	l.start()
	wantReply(t, s, "first", "echo: hello")
	wantPromptsOnce(t, l.Belay, "hello")
	wantPromptsOnce(t, server)
	l.kim("runners").Want(0, "online", "fake, shell", l.Workspace)
	l.kim("run", "/runners").Want(0, "kim/laptop: online")
	state, err := s.State(harness.Context(t))
	harness.Must(t, err)
	if state.Settings.Workspace != l.Workspace || state.Spec.Agent != "fake" || state.MinWriter != 3 {
		t.Errorf("the session has %s in %s, for writer %d", state.Spec.Agent, state.Settings.Workspace, state.MinWriter)
	}

	env := l.kim("run", "--runner", "laptop", "--agent", "shell", "--yes", "env").Want(0, "HOME="+l.Dir).Stdout
	if strings.Contains(env, l.token) {
		t.Error("the token is in the agent's environment")
	}
	l.kim("run", "-s", "s", "/new").Want(0, l.Workspace+" on the runner laptop")
	l.kim("run", "-s", "s", "/new --runner=none").Want(0, server.Workspace)
	server.Run("verify").Want(0)
}

func TestFilesWorkOnARunner(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team+"[owner]\nsetup = \"touch by-the-server\"\n")
	l := newLaptop(t, server, "setup = \"echo ready > .git-setup\"\n")
	harness.Repository(t, l.Workspace, "echo one > a.txt; echo .git-setup > .gitignore")
	l.start()

	l.kim("run", "--runner", "laptop", "-s", "s", "--yes", "[run] echo two > a.txt").Want(0, "modified a.txt")
	l.kim("diff", "s").Want(0, "-one\n+two\n")
	l.kim("undo", "s", "--files").Want(0)
	if got := readFile(t, l.Workspace, "a.txt"); got != "one\n" {
		t.Errorf("after the undo the file has %q", got)
	}
	l.kim("redo", "s").Want(0)
	l.kim("commit", "s", "-m", "Second").Want(0)

	harness.Must(t, os.WriteFile(filepath.Join(server.Workspace, "notes.bin"), []byte("attached\x00"), 0o600))
	l.kim("run", "-s", "s", "--attach", "notes.bin", "--yes", "[run] cat .belay/attachments/*/*notes.bin").Want(0, "attached")

	l.kim("run", "--runner", "laptop", "-s", "w", "--worktree", "--yes", "[run] cat .git-setup > b.txt; ls").Want(0, "Changed 1 file")
	l.kim("commit", "w", "-m", "Third").Want(0)
	l.kim("fork", "w", "copy").Want(0)
	l.kim("run", "-s", "copy", "--yes", "[run] cat b.txt; pwd").Want(0, "ready", l.Workspace)
	l.kim("merge", "w").Want(0)
	if got := harness.Sh(t, l.Workspace, "git log --format=%s; git ls-files"); got != "Third\nSecond\nfirst\n.gitignore\na.txt\nb.txt" {
		t.Errorf("the repository has\n%s", got)
	}

	for _, name := range []string{"s", "w", "copy"} {
		server.Run("delete", name, "confirm").Want(0)
	}
	harness.Eventually(t, "the sessions' files to be removed", func() bool {
		left, _ := filepath.Glob(filepath.Join(l.Workspace, ".belay", "*", "[0-9]*"))
		return len(left) == 0
	})
	if left, _ := os.ReadDir(filepath.Join(l.Dir, "agent-state")); len(left) > 0 {
		t.Errorf("the agent still has its own copies: %v", left)
	}
}

func TestOutagesAreWaits(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team+"[owner]\nadopt_within = \"0s\"\n")
	l := newLaptop(t, server, "").start()
	s := l.submit("s", "count", "[slow 30 50]")
	awaitText(t, s, "2 ")
	l.proxy.answer(0) // the network changes
	wantReply(t, s, "count", fakeagent.Chunks(30))

	l.submit("s", "ask", "[run] echo ran >> trace; echo done")
	gate := harness.Gates(t, s, 1)[0]
	for _, status := range []int{http.StatusForbidden, http.StatusUnauthorized, http.StatusFound, http.StatusBadGateway} {
		l.proxy.show(t, status)
	}
	awaitOffline(t, s)
	l.kim("sessions").Want(0, "runner offline")
	l.kim("runners").Want(0, "offline, seen")
	l.kim("approve", "s", gate.ID).Want(0)
	queued := server.Spawn("--as", "kim", "run", "-s", "s", "next")
	queued.WaitFor("Queued: the runner laptop is offline.")

	// Ctrl-C stops the server's own agents, and not these.
	server.Up.Signal(os.Interrupt)
	server.Up.Wait()
	server.Start()
	server.Crash()
	l.proxy.answer(0)
	wantReply(t, s, "ask", "done\n")
	queued.Result().Want(0, "echo: next")
	if trace := readFile(t, l.Workspace, "trace"); trace != "ran\n" || l.process.Exited() {
		t.Errorf("the command's trace is %q, and the runner has exited: %t", trace, l.process.Exited())
	}
	if agentOf(t, l.Belay, "[slow 30 50]") != agentOf(t, l.Belay, "next") {
		t.Error("the agent was replaced")
	}
	server.Run("verify").Want(0)
}

func TestATurnOutlastsItsRunnersSleep(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, harness.Up(t, team), "").start()
	s := l.submit("s", "s", "[run] touch begun; "+waitFor("go")+"; echo awake")
	l.kim("approve", "s", harness.Gates(t, s, 1)[0].ID).Want(0)
	harness.Eventually(t, "the command", exists(l.Belay, "begun"))
	l.process.Signal(syscall.SIGSTOP)
	awaitOffline(t, s)
	operator := l.server.Client()
	harness.Eventually(t, "the edge to give the silent link up", func() bool {
		runners, err := operator.Runners(harness.Context(t))
		return err == nil && !runners[0].Online
	})
	touch(t, l.Belay, "go")
	l.process.Signal(syscall.SIGCONT)
	wantReply(t, s, "s", "awake\n")
}

func TestAStopWhileOfflineIsTruthfulAndCanBeGivenUp(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, harness.Up(t, team), "").start()
	stopped := l.submit("stopped", "s", "[hang] one")
	abandoned := l.submit("abandoned", "s", "[hang] two")
	awaitText(t, stopped, "hanging")
	awaitText(t, abandoned, "hanging")
	agents := []int{agentOf(t, l.Belay, "[hang] one"), agentOf(t, l.Belay, "[hang] two")}
	l.kim("discard", "abandoned").Want(1, "not a lost turn")

	l.proxy.answer(http.StatusBadGateway)
	l.kim("stop", "stopped").Want(0, "Not stopped yet: the runner laptop is offline")
	l.kim("show", "stopped").Want(0, "is stopping, and the runner laptop is offline")
	awaitOffline(t, abandoned)
	l.kim("discard", "abandoned").Want(0)
	if turn := harness.Turn(t, abandoned, 1); turn.Outcome != events.Discarded || !strings.Contains(turn.Reason, "given up by kim") {
		t.Errorf("the turn is %s: %s", turn.Outcome, turn.Reason)
	}
	l.kim("move", "abandoned", ".").Want(1, "the runner laptop is offline")
	if !harness.Alive(agents[0]) || !harness.Alive(agents[1]) {
		t.Error("an agent ended while its runner was offline")
	}

	l.submit("abandoned", "again", "again")
	l.proxy.answer(0)
	if turn := harness.Turn(t, stopped, 1); turn.Outcome != events.Cancelled {
		t.Errorf("the stopped turn is %s", turn.Outcome)
	}
	wantReply(t, abandoned, "again", "echo: again")
	awaitDead(t, agents...)

	l.submit("stopped", "online", "[hang] three")
	awaitText(t, stopped, "hanging")
	l.kim("stop", "stopped").Want(0, "Stopped.")
	wantDead(t, agentOf(t, l.Belay, "[hang] three"))
}

func TestARunnerIsItsNameAcrossRestartsAndTokens(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	l := newLaptop(t, server, "").start()
	s := l.submit("s", "first", "[hang]")
	awaitText(t, s, "hanging")
	l.process.Kill()
	l.submit("s", "queued", "queued")

	old := l.token
	l.token = runnerToken(t, server, "kim", "laptop")
	server.Run("token", "revoke", old).Want(0)
	l.start()
	wantLost(t, s, "The runner laptop was stopped or restarted")
	l.kim("discard", "s").Want(0)
	wantReply(t, s, "queued", "echo: queued")

	// A second process takes the first one's place, and they do not fight.
	first := l.process
	l.start()
	first.Result().Want(1, "takes this one's place")
	l.kim("run", "-s", "s", "after").Want(0, "echo: after")
	wantPromptsOnce(t, l.Belay, "[hang]", "queued", "after")

	server.Run("token", "create", "kim", "--runner", "x", "--expires", "1h").Want(1, "cannot expire")
	server.Run("token", "create", "kim", "--runner", "").Want(1, "cannot be a runner's name")
}

func TestRevokingARunnerEndsItAndTellsItsSessions(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	l := newLaptop(t, server, "").start()
	s := l.submit("s", "first", "[hang]")
	awaitText(t, s, "hanging")
	l.submit("s", "queued", "queued")
	server.Run("token", "list").Want(0, "runner", "laptop")
	server.Run("token", "revoke", l.token).Want(0)
	l.process.Result().Want(1, "revoked")
	wantDead(t, agentOf(t, l.Belay, "[hang]"))
	wantLost(t, s, "was revoked")
	r, err := s.Wait(harness.Context(t), "queued")
	if err != nil || r.Outcome != events.Refused || !strings.Contains(r.Reason, "revoked") {
		t.Errorf("the queued prompt ended as %+v: %v", r, err)
	}
	l.kim("runners").Want(0, "You have no runner")

	// Someone else's runner of that name inherits nothing.
	l.token = runnerToken(t, server, "lee", "laptop")
	l.configure("[runner]\nallow = [\"kim\"]\n")
	l.start()
	l.kim("discard", "s").Want(0)
	l.kim("run", "-s", "s", "again").Want(1, "revoked")
	l.kim("run", "--runner", "laptop", "bare").Want(1, "your runner laptop has no token now")
	l.kim("run", "-s", "s", "/new").Want(1, `there is no runner "kim/laptop"`)
	l.kim("run", "--runner", "lee/laptop", "named").Want(0, "echo: named")
}

func TestTheRunnersFileSaysWhoAndWhatAndWhere(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	l := newLaptop(t, server, "max_agents = 1\n").start()
	harness.Must(t, os.Symlink(l.Dir, filepath.Join(l.Workspace, "out")))
	for _, folder := range []string{l.Dir, "..", "out", server.Workspace} {
		l.kim("run", "--runner", "laptop", "--workspace", folder, "hi").Want(1, "outside the allowed workspaces")
	}
	l.kim("run", "--runner", "laptop", "--agent", "shell", "id").Want(1, `no agent "shell" on the runner laptop`)
	l.kim("run", "--runner", "desktop", "hi").Want(1, `there is no runner "desktop"`)
	l.kim("run", "--runner", "laptop", "-s", "s", "/share lee").Want(0)
	l.kim("agent", "s", "shell").Want(1, `no agent "shell"`)
	l.kim("move", "s", l.Dir).Want(1, "outside the allowed workspaces")

	const unlisted = "its file does not list"
	server.Run("run", "--runner", "laptop", "hi").Want(1, unlisted)
	server.Run("run", "-s", "s", "hi").Want(1, unlisted)
	server.Run("instructions", "s", "obey").Want(1, unlisted)
	server.Run("--as", "lee", "run", "-s", "s", "hi").Want(1, unlisted)
	server.Run("--as", "lee", "runners").Want(0, "You have no runner")

	mcp := filepath.Join(server.Dir, "mcp.json")
	harness.Must(t, os.WriteFile(mcp, []byte(`{"mcpServers": {"web": {"type": "http", "url": "http://127.0.0.1:1/"}}}`), 0o600))
	if out := l.kim("run", "-s", "s", "--mcp", mcp, "[mcp]").Want(0, "was skipped").Stdout; strings.Contains(out, "127.0.0.1") {
		t.Errorf("the agent was given the server's MCP server: %s", out)
	}

	l.process.Stop()
	l.configure("max_agents = 1\n[runner]\nallow = [\"lee\"]\n")
	l.start()
	held := l.submit("s", "held", "[ask] hold")
	gate := harness.Gates(t, held, 1)[0]
	waiting := submitOn(t, server, "lee", events.Spec{Runner: "kim/laptop"}, "lee", "from lee")
	harness.Until(t, waiting, "a reason", func(s *events.State) bool { return strings.Contains(s.Waiting, "all 1 of its agents") })
	server.Run("deny", "s", gate.ID, "--reason", "run this instead").Want(1, unlisted, "deny without one")
	server.Run("approve", "s", gate.ID).Want(0) // a verdict is for whoever has the role
	wantReply(t, waiting, "lee", "echo: from lee")
	if prompts := l.Prompts(); slices.Contains(prompts, "hi") {
		t.Errorf("the agent was given %q", prompts)
	}
}

func TestARunnerChecksItsFileWithoutAServer(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	b.Run("runner", "--config", b.Config, "--check").Want(2, "add them under [owner]")
	b.Configure(fmt.Sprintf("[owner]\nworkspaces = [%q]\n", b.Workspace))
	b.Run("runner", "--config", b.Config, "--check").Want(0, "It offers fake in "+b.Workspace)
	b.Run("runner", "--config", b.Config, "--url", "http://127.0.0.1:1").Want(2, "$BELAY_TOKEN is empty")
}

func TestADirectoryGrantIsForTheMachineWhereItWasGiven(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	l := newLaptop(t, server, "")
	l.Workspace = server.Workspace // the same path on both
	l.configure("")
	l.start()
	const edit = "[tool Edit edit a.txt] change"
	s := l.submit("s", "s", edit)
	answer := &events.Answer{Gate: harness.Gates(t, s, 1)[0].ID, Verdict: events.Allow, Grant: events.ScopeDir}
	_, err := s.Control(harness.Context(t), events.Command{Kind: events.KindAnswer, Answer: answer})
	harness.Must(t, err)
	wantReply(t, l.submit("there", "there", edit), "there", "allowed")
	harness.Gates(t, submitOn(t, server, "kim", events.Spec{}, "here", edit), 1)
}

func TestARouteAndAnEditorChooseARunner(t *testing.T) {
	t.Parallel()
	const route = "[routes.ci]\nscheme = \"bearer\"\nsecret = \"env:HOOK\"\nprompt = \"from the route\"\nrunner = \"kim/laptop\"\n"
	server := harness.New(t, team+route)
	server.Env = append(server.Env, "HOOK=a-long-enough-secret-for-a-hook")
	server.Start()
	l := newLaptop(t, server, "[runner]\nallow = [\"route:ci\"]\n").start()

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.Info().URL+"/webhooks/ci", strings.NewReader("{}"))
	harness.Must(t, err)
	request.Header.Set("Authorization", "Bearer a-long-enough-secret-for-a-hook")
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		t.Fatalf("the route answered %s", response.Status)
	}
	harness.Eventually(t, "the route's prompt", func() bool { return strings.Contains(fmt.Sprint(l.Prompts()), "from the route") })

	cmd := server.Command("--as", "kim", "acp", "--runner", "laptop")
	input, err := cmd.StdinPipe()
	harness.Must(t, err)
	editor := harness.Start(t, cmd)
	fmt.Fprintln(input, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
	editor.WaitFor("agentCapabilities")
	fmt.Fprintf(input, `{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`+"\n", l.Workspace)
	editor.WaitFor("sessionId")

	token := strings.TrimSpace(server.Run("token", "create", "kim").Want(0).Stdout)
	overHTTP, err := client.Remote(harness.Context(t), server.Info().URL, token, client.Options{})
	harness.Must(t, err)
	defer overHTTP.Close()
	page, err := overHTTP.List(harness.Context(t), client.Query{})
	if err != nil || len(page.Sessions) != 1 || page.Sessions[0].Runner != "laptop" {
		t.Errorf("the editor's session is %+v: %v", page.Sessions, err)
	}
	s, err := overHTTP.Open(harness.Context(t), events.Spec{Runner: "laptop"})
	harness.Must(t, err)
	_, err = s.Run(harness.Context(t), client.Input{Text: "over HTTP"})
	harness.Must(t, err)
	agentOf(t, l.Belay, "over HTTP")
}

func TestAllowDoesNotPassToALaterUserOfAName(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	server.Run("user", "add", "ann", "--role", "driver").Want(0)
	l := newLaptop(t, server, "[runner]\nallow = [\"ann\"]\n").start()
	prompt := []string{"--as", "ann", "run", "--runner", "kim/laptop", "hi"}
	server.Run(prompt...).Want(0, "echo: hi")

	server.Run("user", "remove", "ann").Want(0)
	server.Run("user", "add", "ann", "--role", "driver").Want(0)
	later, err := server.Client().AsUser(harness.Context(t), "ann")
	harness.Must(t, err)
	identity := later.Principal().Identity()
	server.Run(prompt...).Want(1, "does not list "+identity+" in allow")

	l.process.Stop()
	l.configure(fmt.Sprintf("[runner]\nallow = [%q]\n", identity))
	l.start()
	server.Run(prompt...).Want(0, "echo: hi")
}

func TestARunnerOffersNoDisabledAgent(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	file := fmt.Sprintf("[owner]\nworkspaces = [%q]\n[agents.claude]\ndisabled = true\n", b.Workspace)
	b.Configure(file)
	b.Run("runner", "--config", b.Config, "--check").Want(0, "It offers fake in ")
	harness.Must(t, os.WriteFile(b.Config, []byte(file), 0o600))
	b.Run("runner", "--config", b.Config, "--check").Want(2, "does not disable")
}

func TestAMergeStaysInARunnersFolders(t *testing.T) {
	t.Parallel()
	l := newLaptop(t, harness.Up(t, team), "")
	harness.Repository(t, l.Workspace, "touch a")
	l.start()
	l.kim("run", "--runner", "laptop", "-s", "w", "--worktree", "--yes", "[run] touch b").Want(0)
	l.kim("commit", "w", "-m", "Second").Want(0)
	unlisted := filepath.Join(l.Dir, "unlisted")
	harness.Sh(t, l.Workspace, fmt.Sprintf("git checkout -qb other; git worktree add -q %q @{-1}", unlisted))

	l.kim("merge", "w").Want(1, "nothing was merged", "outside workspaces")
	if got := harness.Sh(t, unlisted, "ls; git log --format=%s"); got != "a\nfirst" {
		t.Errorf("the folder that is not listed has\n%s", got)
	}
}
