package editors

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// slowClient handles no update until the edge has written its whole replay,
// which is the worst that a queue of 1,024 can meet.
type slowClient struct {
	sdk.Client
	replayed chan struct{}
	text     harness.Buffer
}

func (c *slowClient) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	<-c.replayed
	if u := n.Update.AgentMessageChunk; u != nil {
		fmt.Fprintln(&c.text, u.Content.Text.Text)
	} else if u := n.Update.UserMessageChunk; u != nil {
		fmt.Fprintln(&c.text, u.Content.Text.Text)
	}
	return nil
}

type tapped struct {
	io.Writer
	wire *Wire
}

// Write is given one line at a time by the SDK.
func (t tapped) Write(line []byte) (int, error) {
	t.wire.FromEditor(line)
	return t.Writer.Write(line)
}

func TestLoading2000TurnsWithTheGoSDK(t *testing.T) {
	t.Parallel()
	const turns = 2000
	r := rig.Up(t)
	s := r.Session("long")
	var want []string
	for i := 1; i <= turns; i++ {
		text := fmt.Sprint("turn-", i)
		if input := submit(t, s, text); i%200 == 0 {
			wait(t, s, input)
		}
		want = append(want, "admin (api): "+text, "echo: "+text)
	}

	in, out := serve(t, r, setup{})
	c, wire := &slowClient{replayed: make(chan struct{})}, NewWire()
	checked, feed := io.Pipe()
	var updates atomic.Int64
	go func() {
		defer feed.Close()
		for lines := bufio.NewReader(in); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			if err := wire.FromEdge(line); err != nil {
				t.Errorf("the edge sent %.500s: %v", line, err)
			}
			_, _ = feed.Write(line)
			if updates.Add(1); strings.Contains(string(line), `"availableModes"`) {
				t.Logf("%d messages up to the response", updates.Load())
				close(c.replayed)
			}
		}
	}()
	conn, ctx := sdk.NewClientSideConnection(c, tapped{out, wire}, checked), harness.Context(t)
	_, err := conn.Initialize(ctx, sdk.InitializeRequest{ProtocolVersion: 1})
	harness.Must(t, err)
	_, err = conn.LoadSession(ctx, sdk.LoadSessionRequest{SessionId: "long", Cwd: r.Workspace, McpServers: []sdk.McpServer{}})
	harness.Must(t, err)
	equal(t, regexp.MustCompile(`(admin \(api\)|echo): turn-\d+`).FindAllString(c.text.String(), -1), want)

	end, err := conn.Prompt(ctx, sdk.PromptRequest{SessionId: "long", Prompt: []sdk.ContentBlock{sdk.TextBlock("one more")}})
	harness.Must(t, err)
	equal(t, end.StopReason, sdk.StopReasonEndTurn)
	has(t, c.text.String()[len(c.text.String())-100:], "echo: one more")
}
