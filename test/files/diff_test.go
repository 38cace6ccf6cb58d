//go:build unix

package files

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

// request calls the web edge as the operator.
func (p project) request(method, path, body string) (status int, answer string) {
	p.t.Helper()
	info := p.Info()
	req, err := http.NewRequestWithContext(harness.Context(p.t), method, info.URL+path, strings.NewReader(body))
	harness.Must(p.t, err)
	req.Header.Set("Authorization", "Bearer "+info.Token)
	if strings.HasPrefix(path, "/webhooks") {
		req.Header.Set("Authorization", "Bearer a-long-enough-secret")
	}
	res, err := http.DefaultClient.Do(req)
	harness.Must(p.t, err)
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	harness.Must(p.t, err)
	return res.StatusCode, string(data)
}

func TestATurnsChangesAreListedAndApply(t *testing.T) {
	p := newProject(t, "", "seq 20 >moved; echo old >text; echo x >tool; echo x >gone; echo build >.gitignore")
	p.sh("cp -R . ../before; git init -q nested; mkdir ../before/nested")
	out := p.agent("s", `mv moved there; echo new >text; chmod +x tool; rm gone; ln -s text link; printf '\0\1' >binary; `+
		`printf 'caf\351\n' >"$(printf 'odd \033[2J\nname')"; echo in >nested/file; echo x >build; echo TOKEN=hunter2 >.env`)
	out.Want(0, "Changed 9 files (+5 −2)", "renamed  moved → there", "modified text +1 −1", "tool (now executable)", "deleted  gone",
		"link +1 −0 (link)", "binary (binary)", `"odd \033[2J\nname"`, "nested/file", ".env +1 −0 (sensitive)", "diff s --turn 1")
	if strings.Contains(out.Stdout, "Changed") {
		t.Errorf("the list is in the reply: %q", out.Stdout)
	}

	p.sh("cd ../before; git apply " + p.patch("s", "--turn", "1") + "; diff -r --no-dereference -x .git -x build -x .env . ../work; test -x tool")
	first := p.Run("diff", "s", "--turn", "1").Want(0, "Sensitive, and so left out of the patch: .env")
	p.Run("diff", "s", "--stat").Want(0, "The session changed 9 files")
	p.Run("replay", "s").Want(0, "modified text +1 −1")
	p.Run("export", "s").Want(0, "modified text +1 −1")
	p.Run("diff", "s", "--turn", "2").Want(1, "no turn 2")
	diffBlob := harness.Turn(t, p.Session("s"), 1).Changes.Diff.SHA256
	p.Run("export", "s", "--format", "jsonl").Want(0, `{"blob":{"sha256":"`+diffBlob)
	if c := p.agent("s", "echo more >>.env; rm link", "--json").Receipt().Changes; c == nil || c.Count != 2 || c.Files[1].Path != "link" {
		t.Errorf("the receipt has the changes %+v", c)
	}
	p.agent("s", "ln -s text link")

	if status, patch := p.request("GET", "/v1/sessions/s/patch?turn=1", ""); status != http.StatusOK || patch != first.Stdout {
		t.Errorf("over HTTP the patch is %d: %q", status, patch)
	}
	_, text := p.request("GET", "/v1/sessions/s/diff", "")
	if diff := decode[client.Diff](t, text); len(diff.Files) != 9 || len(diff.Turns) != 3 || strings.Contains(text, `TOKEN=hunter2\n`) {
		t.Errorf("over HTTP the diff is %s", text)
	}
	p.Env = append(p.Env, "BELAY_TOKEN="+p.Info().Token)
	p.Run("--url", p.Info().URL, "diff", "s", "--turn", "1").Want(0, first.Stdout)
	p.Run("verify").Want(0)
}

func TestWhatPeopleDoIsInNoDiffAndTheirGitIsUntouched(t *testing.T) {
	p := newProject(t, "", "seq 30 >code; echo x >staged; echo x >stashed")
	p.sh(`git clone -q . ../upstream; (cd ../upstream; for i in $(seq 40); do echo $i >pulled$i; done; git add .; git commit -qm theirs)
		echo y >stashed; git stash -q; echo y >staged; git add staged; echo x >untracked`)
	const look = "git --no-optional-locks status --porcelain=v2 --branch --show-stash; git stash list; " +
		"find .git -type f | sort | xargs cksum"
	before := p.sh(look)
	p.agent("s", "sed -i.bak s/^1$/agent/ code; rm code.bak")
	p.Run("undo", "s", "--files").Want(0)
	p.expect(look, before)
	p.Run("redo", "s").Want(0)

	p.sh("git pull -q --ff-only ../upstream main; echo person >>code")
	p.agent("s", "sed -i.bak s/^10$/again/ code; rm code.bak").Want(0, "Changed 1 file (+1 −1)")
	for _, args := range [][]string{{"--turn", "1"}, {"--turn", "2"}, nil} {
		patch := p.Run(append([]string{"diff", "s"}, args...)...).Want(0, "+ag").Stdout
		if strings.Contains(patch, "person") || strings.Contains(patch, "pulled") {
			t.Errorf("the diff %q has what the person did:\n%s", args, patch)
		}
	}
}

func TestWhichWorkspacesAreTracked(t *testing.T) {
	t.Parallel()
	p := project{harness.New(t, ""), t}
	p.sh("mkdir plain fresh; git init -q fresh")
	p.Start()
	turn := func(session, dir string) bool {
		return p.agent(session, "echo "+session+" >file", "--workspace", dir, "--json").Receipt().Changes != nil
	}
	trees := filepath.Join(p.Data, "trees")
	if _, err := os.Stat(trees); turn("plain", "plain") || err == nil {
		t.Error("a folder outside git was tracked")
	}
	p.Run("diff", "plain").Want(1, "owner.track_changes")
	p.Run("undo", "plain", "--files").Want(1, "were not recorded")
	if _, err := os.Stat(trees); err == nil || !turn("fresh", "fresh") {
		t.Error("only the repository with no commit should have made a store of trees")
	}
	p.Run("delete", "fresh", "confirm").Want(0)
	harness.Eventually(t, "the trees to go", func() bool { return p.sh("find "+trees+" -mindepth 1 -type d") == "" })

	for _, setting := range []string{"always", "never"} {
		p.Up.Stop()
		p.Configure(fmt.Sprintf("[owner]\ntrack_changes = %q\n", setting))
		p.Start()
		for _, dir := range []string{"plain", "fresh"} {
			if tracked := turn(setting+dir, dir); tracked != (setting == "always") {
				t.Errorf("with %s, %s is tracked: %t", setting, dir, tracked)
			}
		}
	}
}

func TestAFailureToRecordIsOnlyANotice(t *testing.T) {
	p := newProject(t, "[owner]\ntrees_limit = \"1MiB\"\n", "")
	p.sh("head -c 3000000 /dev/urandom >big")
	p.agent("s", "echo done").Want(0, "done", "changes to files are not recorded", "owner.trees_limit")
}

func TestChatListsFilesAndSendsThePatch(t *testing.T) {
	kim := slackuser.New(t)
	p := newProject(t, kim.Config(), "echo old >'*a*'")
	kim.Say("[run] echo new >'*a*'")
	kim.Press(kim.See("echo new", "deny"), "Allow")
	kim.See("Changed 1 file (+1 −1)", "modified *a* +1 −1")
	kim.Say("!diff last")
	kim.See("Turn 1 changed 1 file")
	if patch := string(kim.File("turn-1.patch")); !strings.Contains(patch, "-old\n+new\n") {
		t.Errorf("the patch is %q", patch)
	}
	kim.Say("!blame *a*")
	kim.See("turn 1, asked by kim, allowed by kim", "new")
	kim.Say("!undo —files") // as a phone writes it
	kim.See("Put 1 file back")
	p.expect("cat '*a*'", "old")

	kim.Say("[run] echo half >half; " + p.pause("half"))
	kim.Press(kim.See("echo half", "deny"), "Allow")
	p.await("half")
	p.Up.KillRunners()
	kim.See("Turn 2 was lost", "added    half", "Allowed, and never ended", "echo half >half")
}

func TestACallbackListsFiles(t *testing.T) {
	got := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- string(body)
	}))
	t.Cleanup(receiver.Close)
	p := newProject(t, fmt.Sprintf(`
[[approvals.rules]]
action = "allow"
command = "touch *"

[routes.fix]
scheme = "bearer"
secret = "a-long-enough-secret"
prompt = "{text}"
workspace = "."
callback = { url = %q, secret = "another-long-secret" }
`, receiver.URL), "")
	if status, answer := p.request("POST", "/webhooks/fix", `{"text": "[run] touch made"}`); status != http.StatusAccepted {
		t.Fatalf("%d: %s", status, answer)
	}
	select {
	case body := <-got:
		if !strings.Contains(body, `"changes":{"files":[{"path":"made","status":"added"`) || strings.Contains(body, p.Dir) {
			t.Errorf("the callback is %s", body)
		}
	case <-harness.Context(t).Done():
		t.Fatal("no callback came")
	}
}

func TestANotificationAndAGitHubCommentListFiles(t *testing.T) {
	comments := make(chan string, 1)
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "[]")
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
		comments <- string(body)
	}))
	t.Cleanup(github.Close)
	kim := slackuser.New(t)
	p := newProject(t, kim.Config()+fmt.Sprintf(`
[[approvals.rules]]
action = "allow"
command = "touch *"

[routes.fix]
scheme = "bearer"
secret = "a-long-enough-secret"
prompt = "{text}"
workspace = "."
github = { token = "gh", api_url = %q }
`, github.URL), "")
	p.Run("--as", "kim", "run", "-s", "s", "--detach", "[run] touch hers").Want(0)
	kim.See("completed", "Changed 1 file", "added    hers")

	delivery := `{"text": "[run] touch made", "repository": {"full_name": "a/b"}, "issue": {"number": 1}}`
	if status, answer := p.request("POST", "/webhooks/fix", delivery); status != http.StatusAccepted {
		t.Fatalf("%d: %s", status, answer)
	}
	select {
	case body := <-comments:
		if !strings.Contains(body, "added    made") {
			t.Errorf("the comment is %s", body)
		}
	case <-harness.Context(t).Done():
		t.Fatal("no comment came")
	}
}

func TestAnEditorIsToldOfFiles(t *testing.T) {
	p := newProject(t, "", "")
	p.agent("s", "echo x >earlier")
	cmd := p.Command("acp")
	in, err := cmd.StdinPipe()
	harness.Must(t, err)
	editor := harness.Start(t, cmd)
	fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}}`)
	editor.WaitFor("agentCapabilities")
	const load = `{"jsonrpc":"2.0","id":"load","method":"session/load","params":{"sessionId":%q,"cwd":%q,"mcpServers":[]}}` + "\n"
	fmt.Fprintf(in, load, p.state("s").ID, p.Workspace)
	editor.WaitFor(`"id":"load"`)
	editor.WaitFor("added    earlier +1")
	p.agent("s", "echo x >live")
	editor.WaitFor("added    live +1")
}

// The model agent has no process, so a new runner takes up the recording that the dead one began.
func TestEveryDriverIsTracked(t *testing.T) {
	model := mockmodel.New(mockmodel.Options{})
	model.Register("two", func(r mockmodel.Request) mockmodel.Reply {
		write := func(name string) mockmodel.Reply {
			return mockmodel.Reply{Calls: []mockmodel.Call{r.Shell("echo x >" + name)}}
		}
		return mockmodel.Steps(write("before"), write("after"), mockmodel.Say("Done."))(r)
	})
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	const agent = "[agents.model]\ndriver = \"model\"\napi = \"openai\"\nmodel = \"m\"\ntools = [\"shell\"]\nbase_url = \"%s/v1\"\n"
	p := newProject(t, fmt.Sprintf(agent, server.URL), "")
	p.Run("run", "--agent", "shell", "--yes", "echo x >by-shell").Want(0, "added    by-shell")

	p.Run("run", "-s", "s", "--agent", "model", "--detach", "--id", "a", "[mock:two]").Want(0)
	harness.Gates(t, p.Session("s"), 1)
	p.Run("approve", "s").Want(0)
	harness.Gates(t, p.Session("s"), 1)
	p.Crash()
	p.Run("approve", "s").Want(0)
	p.Run("receipt", "s", "a", "--wait", "1m").Want(0, "Changed 2 files (+2 −0):", "added    before", "added    after")
}
