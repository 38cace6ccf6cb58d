//go:build unix

package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	var want strings.Builder
	for i := range 500 {
		fmt.Fprintf(&want, "out %d\n日本語 %d\n", i, i)
	}
	subject := agenttest.Subject{
		Driver: New(agents.Program{}),
		Stream: agenttest.Probe{Prompt: `i=0; while [ $i -lt 500 ]; do echo out $i; echo 日本語 $i >&2; i=$((i+1)); done`, Want: want.String()},
		Effect: agenttest.Probe{Prompt: "touch made", Want: "made"},
		Hang:   "sleep 600 & echo waiting; wait",
		Fail:   agenttest.Probe{Prompt: "exit 3", Want: "exit status 3"},
		Flood:  agenttest.Probe{Prompt: "yes 日本語 | head -n 300000; touch flooded", Want: "flooded"},
	}
	if runtime.GOOS == "linux" {
		subject.Spawn = agenttest.Probe{Prompt: `setsid sh -c 'echo $$ > pid; exec sleep 600' & wait`, Want: "pid"}
	}
	agenttest.Run(t, subject)
}

func open(t *testing.T) (*agenttest.Host, agents.Agent) {
	host := agenttest.NewHost(t)
	return host, host.Start(New(agents.Program{}), agents.Launch{})
}

func TestReplies(t *testing.T) {
	host, agent := open(t)
	host.AllowAll()
	for prompt, want := range map[string]string{
		"cat; echo no input":                   "no input\n",
		`printf 'a\377b\346\227'`:              "a\uFFFDb\uFFFD",
		"-x 2>/dev/null; echo $?":              "127\n",
		"echo a; exec >&- 2>&-; sleep 0.05; :": "a\n",
	} {
		if got := host.Prompt(agent, prompt).Complete().Reply(); got != want {
			t.Errorf("%s: got %q, want %q", prompt, got, want)
		}
	}
}

func TestAnExpiryIsSaidOnce(t *testing.T) {
	host, agent := open(t)
	r := host.Prompt(agent, "true")
	host.NextGate().Expire()
	if _, err := r.Wait(); err == nil || err.Error() != "the command was denied because nobody answered in time" {
		t.Errorf("got %v", err)
	}
}

func TestDenialSaysWhoAndWhy(t *testing.T) {
	const prompt = "  echo 'a  b'\n"
	host, agent := open(t)
	r := host.Prompt(agent, prompt)
	gate := host.NextGate()
	if tool := gate.Tool; tool.Name != "shell" || tool.Kind != "execute" || tool.Command != prompt || tool.Title != prompt {
		t.Errorf("asked about %+v", tool)
	}
	gate.Deny("too risky")
	turn, err := r.Wait()
	if !errors.Is(err, events.ErrDenied) || err.Error() != "the command was denied by kim (test): too risky" {
		t.Errorf("got %v", err)
	}
	if status := turn.Parts[0].Tool.Status; status != events.ToolFailed {
		t.Errorf("the call is %s", status)
	}
}

func TestLongPromptRunsFromAPrivateFile(t *testing.T) {
	host, agent := open(t)
	host.AllowAll()
	tmp := filepath.Join(t.TempDir(), "it's here")
	if err := os.Mkdir(tmp, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", tmp)
	prompt := "x=" + strings.Repeat("y", 3<<20) + `; echo ${#x}; ls -l "$TMPDIR"/* | cut -c1-10`
	if got := host.Prompt(agent, prompt).Complete().Reply(); got != "3145728\n-rw-------\n" {
		t.Errorf("got %q", got)
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestBackgroundChildrenEndWithTheTurn(t *testing.T) {
	host, agent := open(t)
	host.AllowAll()
	pid, err := strconv.Atoi(host.Prompt(agent, "sleep 600 & printf $!").Complete().Reply())
	if err != nil || syscall.Kill(pid, 0) == nil {
		t.Errorf("process %d lives on (%v)", pid, err)
	}
}

func TestCommandEndsWithTheSession(t *testing.T) {
	host, agent := open(t)
	host.AllowAll()
	r := host.Prompt(agent, "yes")
	agenttest.AwaitBody[events.Chunk](host)
	host.Close()
	if _, err := r.Wait(); err == nil {
		t.Error("the turn completed")
	}
}

func TestContinueRunsNothing(t *testing.T) {
	host, agent := open(t)
	host.AllowAll()
	turn := host.Begin(agent, agents.Turn{Kind: events.KindContinue, Prompt: events.Prompt{Text: "echo again"}}).Complete()
	if turn.Reply() != cannotContinue || len(host.Gates()) > 0 {
		t.Errorf("got %+v", turn)
	}
}

func TestWhatCannotRunIsRefusedUnasked(t *testing.T) {
	host, agent := open(t)
	for _, prompt := range []string{"", " \n", "echo a\x00b"} {
		if _, err := host.Prompt(agent, prompt).Wait(); !errors.Is(err, events.ErrUnsupported) {
			t.Errorf("%q: %v", prompt, err)
		}
	}
}

func TestAttachmentsAreFilesThatVariablesName(t *testing.T) {
	host, agent := open(t)
	host.AllowAll()
	prompt := events.Prompt{Text: `cat "$ATTACHMENT_1"`, Attachments: []events.Attachment{host.Attach("a.txt", "text/plain", []byte("a"))}}
	if reply := host.Begin(agent, agents.Turn{Prompt: prompt}).Complete().Reply(); reply != "a" {
		t.Errorf("the command read %q", reply)
	}
	if notices := agenttest.Emitted[events.Notice](host); len(notices) != 1 || notices[0].Code != "attachment_placed" {
		t.Errorf("got %v", notices)
	}
}

func TestCharactersAreNeverSplit(t *testing.T) {
	var pieces []string
	say := func(text string) error {
		pieces = append(pieces, text)
		return nil
	}
	var r io.Reader = strings.NewReader("a日🧗")
	if err := stream(iotest.OneByteReader(r), say); err != nil || strings.Join(pieces, "|") != "a|日|🧗" {
		t.Errorf("got %q, %v", pieces, err)
	}
}
