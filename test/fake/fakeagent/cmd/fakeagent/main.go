// Command fakeagent is a scriptable ACP agent for tests. Package fakeagent lists its scripts.
package main

import "github.com/belay/belay/test/fake/fakeagent"

func main() { fakeagent.Main() }
