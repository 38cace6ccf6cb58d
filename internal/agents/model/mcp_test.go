package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
)

// serve gives the agent an MCP server, whose tools repeat their arguments.
func (r *rig) serve(name string, tools ...*mcp.Tool) {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
	for _, tool := range tools {
		server.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(req.Params.Arguments)}}}, nil
		})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	r.Cleanup(web.Close)
	r.MCP = append(r.MCP, events.MCPServer{Name: name, Transport: "http", URL: web.URL})
}

func mcpTool(name, keywords string) *mcp.Tool {
	return &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"` + keywords + `}`)}
}

func manyTools(n int) (tools []*mcp.Tool) {
	for i := range n {
		tools = append(tools, mcpTool(fmt.Sprintf("t%03d", i), ""))
	}
	return tools
}

// inEveryStrictFormat differs from inEveryFormat in holding chat completions to OpenAI's rules.
func inEveryStrictFormat(t *testing.T, test func(*rig)) {
	inEveryFormat(t, func(r *rig) {
		if r.api == mockmodel.Chat {
			r.server.Imitate("small", mockmodel.GPT)
		}
		test(r)
	})
}

func TestSchemasAreMadeFitForEveryServer(t *testing.T) {
	inEveryStrictFormat(t, func(r *rig) {
		r.serve("wiki",
			mcpTool("find", `,"oneOf":[{"properties":{"page_id":{"type":"string"}},"required":["page_id"]},`+
				`{"properties":{"page_url":{"type":"string"}},"required":["page_url"]}]`),
			mcpTool("tag", `,"properties":{"tags":{"type":"array"}},"not":{"required":["x"]}`))
		r.AllowAll()
		r.script(calls(call{Name: "mcp__wiki__find", Args: object{"page_id": "7"}}))
		r.prompt("go").Complete()
		r.has(r.last().Body, "page_url", "mcp__wiki__tag")
		r.want("results", r.last().Results, `[{"page_id":"7"}]`)
		r.wantRefusals(0)
	})
}

func TestAToolThatTheServerRefusesIsLeftOutByName(t *testing.T) {
	inEveryStrictFormat(t, func(r *rig) {
		odd := mcpTool("odd", `,"properties":{"ids[]":{"type":"string"}}`)
		odd.Description = strings.Repeat("wordy ", 200)
		r.serve("kit", mcpTool("good", ""), odd, mcpTool("plain", ""))
		r.prompt("one").Complete()
		r.prompt("two").Complete()
		r.has(r.last().Tools, "shell", "mcp__kit__good", "!odd", "mcp__kit__plain")
		r.has(r.told(), "mcp__kit__odd")
		r.wantRefusals(1)

		r.MCP = nil
		r.serve("kit", mcpTool("odd", ""))
		r.prompt("now that it is mended").Complete()
		r.has(r.last().Tools, "mcp__kit__odd")
	})
}

func TestTooManyTools(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.GPT)
	r.serve("big", manyTools(130)...)
	r.serve("small", manyTools(3)...)
	r.prompt("one").Complete()
	r.prompt("two").Complete()
	r.want("tools", len(r.last().Tools), 128)
	r.has(r.last().Tools, "shell", "mcp__small__t002", "mcp__big__t119", "!mcp__big__t120")
	r.has(r.told(), `10 of the MCP server "big"`)
	r.wantRefusals(1)
}

func TestTheOperatorChoosesAmongAServersTools(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.GPT)
	r.Tools = nil
	r.serve("huge", manyTools(520)...)
	r.prompt("one").Complete()
	r.has(r.told(), `"huge" was skipped`, "choose some")

	r.MCPTools = map[string][]string{"huge": {"t519", "typo"}}
	r.script(calls(call{Name: "mcp__huge__t000"}))
	r.prompt("two").Complete()
	r.want("tools", r.last().Tools, "[mcp__huge__t519]")
	r.has(r.last().Results, "no tool named mcp__huge__t000")
	r.has(r.told(), `no tool named "typo"`)
}

func TestToolsThatAreRefusedForNoStatedCause(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.server.Imitate("small", mockmodel.Vendor{}.With(dislikes("propertyNames")))
		r.serve("kit", mcpTool("odd", `,"propertyNames":{}`))
		r.serve("sound", mcpTool("plain", ""))
		r.prompt("one").Complete()
		r.has(r.last().Tools, "shell", "mcp__sound__plain")
		r.has(r.told(), `MCP server "kit"`)
	})
}

func TestAModelWithNoTools(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.Vendor{}.With(mockmodel.Without("tools", 400, "small does not support tools")))
	r.prompt("one").Complete()
	r.has(r.told(), "no tools")
}
