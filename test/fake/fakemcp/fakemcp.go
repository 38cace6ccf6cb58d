// Package fakemcp is a small MCP server, on the official SDK.
package fakemcp

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Server has three tools. greet says hello with $FAKEMCP_GREETING and its
// process id, fail.now fails, and crash exits.
func Server() *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "fakemcp", Version: "1"}, nil)
	type args struct {
		Name string `json:"name,omitempty"`
	}
	add := func(name string, run func(args) (string, error)) {
		mcp.AddTool(s, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, a args) (*mcp.CallToolResult, any, error) {
			text, err := run(a)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	add("greet", func(a args) (string, error) {
		return fmt.Sprintf("%s %s from %d", os.Getenv("FAKEMCP_GREETING"), a.Name, os.Getpid()), nil
	})
	add("fail.now", func(args) (string, error) { return "", errors.New("out of order") })
	add("crash", func(args) (string, error) {
		os.Exit(1)
		return "", nil
	})
	return s
}

// Main serves on standard input and output.
func Main() {
	if err := Server().Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
