// Command fakemcp is an MCP server for tests.
package main

import "github.com/belay/belay/test/fake/fakemcp"

func main() { fakemcp.Main() }
