package config

import (
	"maps"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/lazy"
)

// Agent is one way to run an agent. The tag for:"a,b" lists the drivers that
// a key means something to.
type Agent struct {
	// Driver is always set after loading, for presets too.
	Driver  string            `toml:"driver" oneof:"acp,shell,model,antigravity"`
	Command []string          `toml:"command" is:"argv"`
	Wrapper []string          `toml:"wrapper" is:"argv"`
	Env     map[string]Secret `toml:"env"`
	// PassEnv has names of the owner's variables, and prefixes that end in "*" or "_".
	PassEnv []string `toml:"pass_env"`
	// Disabled keeps the agent from running, even one that needs no table.
	Disabled bool `toml:"disabled"`
	// Sandbox confines the agent, and the three lists are exceptions to what it then sees.
	Sandbox      bool     `toml:"sandbox"`
	SandboxRead  []string `toml:"sandbox_read" is:"path" below:"{workspace}"`
	SandboxWrite []string `toml:"sandbox_write" is:"path" below:"{workspace}"`
	SandboxHide  []string `toml:"sandbox_hide" is:"path" below:"{workspace}"`
	// Preset says that the table changes the preset of its name, and is no agent of its own.
	Preset bool `toml:"-"`
	// Mode is the agent's own mode to start in, not an [events.Mode].
	Mode string `toml:"mode" for:"acp"`
	// EndWait is how long to listen for text that follows the end of a turn.
	EndWait       Duration `toml:"end_wait" for:"acp"`
	Terminal      []string `toml:"terminal" for:"acp"`
	GuardedModels []string `toml:"guarded_models"`

	Model string `toml:"model" for:"model,antigravity"`

	API         string               `toml:"api" for:"model" oneof:"openai,openai-responses,anthropic"`
	BaseURL     string               `toml:"base_url" for:"model"`
	APIKey      Secret               `toml:"api_key" for:"model"`
	System      string               `toml:"system" for:"model"`
	Reasoning   string               `toml:"reasoning" for:"model" oneof:"off,none,minimal,low,medium,high,xhigh,max"`
	MaxTokens   int64                `toml:"max_tokens" for:"model"`
	ContextSize int64                `toml:"context_size" for:"model"`
	MaxRounds   int                  `toml:"max_rounds" for:"model"`
	Tools       []string             `toml:"tools" for:"model" oneof:"read,search,edit,shell,ask,editor_mcp"`
	Models      map[string]Model     `toml:"models" for:"model"`
	MCP         map[string]MCPServer `toml:"mcp" for:"model"`

	Address    string `toml:"address" for:"antigravity"`
	Token      Secret `toml:"token" for:"antigravity"`
	TmuxPane   string `toml:"tmux_pane" for:"antigravity"`
	TmuxSocket string `toml:"tmux_socket" for:"antigravity" is:"path"`
}

// Model is one that people may choose.
type Model struct {
	ContextSize int64 `toml:"context_size"`
	Price
}

// MCPServer is a tool server: a command, or a URL.
type MCPServer struct {
	Command []string          `toml:"command" is:"argv"`
	Env     map[string]Secret `toml:"env"`
	URL     string            `toml:"url"`
	Headers map[string]Secret `toml:"headers"`
	// Tools, if there are any, are the only ones of the server's to offer.
	Tools []string `toml:"tools"`
}

var variablePattern = lazy.Regexp(`^[A-Za-z_][\w().-]*\*?$`)

// check needs the driver, which a preset gets only once the whole file is read.
func (a Agent) check(at key) *fault {
	for field, value := range reflect.ValueOf(a).Fields() {
		drivers := strings.Split(field.Tag.Get("for"), ",")
		if drivers[0] != "" && !value.IsZero() && !slices.Contains(drivers, a.Driver) {
			return bad(at.with(field.Tag.Get("toml")), `is only for driver = "%s"`, strings.Join(drivers, `" or "`))
		}
	}
	for i, pattern := range a.PassEnv {
		if !variablePattern().MatchString(pattern) {
			return bad(at.with("pass_env", i), `is %s; give a name, like "SSH_AUTH_SOCK", or a prefix, like "AWS_*"`,
				show(pattern))
		}
	}
	if f := a.checkSandbox(at); f != nil {
		return f
	}
	switch a.Driver {
	case "model":
		return a.checkModel(at)
	case "antigravity":
		return a.checkAntigravity(at)
	}
	return nil
}

func (a Agent) checkModel(at key) *fault {
	switch {
	case a.API == "":
		return bad(at, `has no api; add api = "openai", "openai-responses" or "anthropic"`)
	case a.Model == "":
		return bad(at, `has no model; add one like model = "llama3.2"`)
	case a.BaseURL == "" && a.APIKey.IsZero():
		return bad(at, `needs api_key, or base_url for a server of your own`)
	case a.BaseURL != "" && !isHTTP(a.BaseURL):
		return bad(at.with("base_url"), `is not an HTTP address; write it like "http://127.0.0.1:11434/v1"`)
	}
	for _, name := range slices.Sorted(maps.Keys(a.MCP)) {
		switch server, at := a.MCP[name], at.with("mcp", name); {
		case !bareKey().MatchString(name):
			return bad(at, "cannot be a server's name; %s", nameRule)
		case (len(server.Command) == 0) == (server.URL == ""):
			return bad(at, "needs either command or url, and not both")
		case server.URL != "" && !isHTTP(server.URL):
			return bad(at.with("url"), `is not an HTTP address; write it like "http://127.0.0.1:8000/mcp"`)
		case server.URL == "" && len(server.Headers) > 0:
			return bad(at.with("headers"), "needs url; a command takes env")
		case server.URL != "" && len(server.Env) > 0:
			return bad(at.with("env"), "needs command; a url takes headers")
		}
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (a Agent) checkAntigravity(at key) *fault {
	address, err := netip.ParseAddrPort(a.Address)
	switch {
	case a.Address != "" && (err != nil || !address.Addr().IsLoopback()):
		return bad(at.with("address"), `is %s; give a loopback address and a port, like "127.0.0.1:42100"`,
			show(a.Address))
	case a.Address != "" && len(a.Command)+len(a.Wrapper)+len(a.Env)+len(a.PassEnv) > 0:
		return bad(at.with("address"), "attaches to a running agy, so it cannot go with command, wrapper or env")
	case a.Address == "" && !a.Token.IsZero():
		return bad(at.with("token"), "needs address as well; an agy that Belay starts gets a token of its own")
	case a.Address == "" && a.TmuxPane != "":
		return bad(at.with("tmux_pane"), "needs address as well; an agy that Belay starts has no pane")
	case a.TmuxPane == "" && a.TmuxSocket != "":
		return bad(at.with("tmux_socket"), "needs tmux_pane as well")
	}
	return nil
}
