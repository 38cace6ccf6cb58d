package acp

import "time"

const (
	awsCloud    = "AWS_*"
	googleCloud = "GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_* GCLOUD_PROJECT CLOUDSDK_CONFIG"
	vendorKeys  = "ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY"

	claudeVariables = `ANTHROPIC_* CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_EXECUTABLE CLAUDE_CODE_GIT_BASH_PATH
		CLAUDE_CODE_USE_* CLAUDE_CODE_DISABLE_* CLAUDE_CODE_MAX_* CLAUDE_CODE_SKIP_* CLAUDE_CODE_CLIENT_* CLAUDE_CODE_SUBAGENT_MODEL
		CLOUD_ML_REGION MAX_THINKING_TOKENS MAX_MCP_OUTPUT_TOKENS API_TIMEOUT_MS MCP_TIMEOUT MCP_TOOL_TIMEOUT
		BASH_DEFAULT_TIMEOUT_MS BASH_MAX_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH
		DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER DISABLE_AUTO_COMPACT DISABLE_PROMPT_CACHING`
)

// openCodeAsks covers the tools that act. "*_*" is every MCP tool; it also
// matches the two plan tools, which OpenCode denies unless it is told otherwise.
const openCodeAsks = `{"bash":"ask","edit":"ask","webfetch":"ask","websearch":"ask","task":"ask","*_*":"ask",` +
	`"plan_enter":"deny","plan_exit":"deny"}`

const geminiDistrusts = "In a folder that it does not trust, Gemini CLI ignores GEMINI.md, the project's settings and MCP servers. " +
	"Trust the folder in `gemini` itself, or set GEMINI_CLI_TRUST_WORKSPACE=true to trust every one."

// Presets returns the known agents, in the order to choose a default from.
func Presets() []Preset {
	return []Preset{{
		Name:    "claude",
		command: []string{"claude-agent-acp"},
		pkg:     "@agentclientprotocol/claude-agent-acp",
		adapted: true,
		mode:    "default",
		pass:    claudeVariables,
		passIf: map[string]string{
			"CLAUDE_CODE_USE_BEDROCK": awsCloud,
			"CLAUDE_CODE_USE_VERTEX":  googleCloud + " VERTEX_REGION_*",
			"CLAUDE_CODE_USE_FOUNDRY": "AZURE_*",
		},
		login:    "Run `claude` and then `/login` as the user that runs Belay, or set ANTHROPIC_API_KEY.",
		terminal: []string{"{command}", "--cli", "--resume", "{session}"},
	}, {
		Name:    "codex",
		command: []string{"codex-acp"},
		pkg:     "@agentclientprotocol/codex-acp",
		adapted: true,
		mode:    "read-only",
		env:     map[string]string{"INITIAL_AGENT_MODE": "read-only"},
		pass:    "OPENAI_* CODEX_HOME CODEX_API_KEY CODEX_PATH CODEX_CONFIG MODEL_PROVIDER AZURE_OPENAI_API_KEY",
		login:   "Run `codex login` as the user that runs Belay, or set OPENAI_API_KEY.",
		// Codex's background server would keep the session locked after its terminal has gone.
		terminal: []string{"{command}", "cli", "resume", "--no-daemon", "{session}"},
	}, {
		Name:         "gemini",
		command:      []string{"gemini", "--acp"},
		pkg:          "@google/gemini-cli",
		mode:         "default",
		pass:         "GEMINI_* GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL GOOGLE_GENAI_* GOOGLE_VERTEX_BASE_URL " + googleCloud,
		login:        "Run `gemini` and sign in as the user that runs Belay, or set GEMINI_API_KEY.",
		caveat:       geminiDistrusts,
		caveatUnless: "GEMINI_CLI_TRUST_WORKSPACE",
	}, {
		Name:     "opencode",
		command:  []string{"opencode", "acp"},
		pkg:      "opencode-ai",
		env:      map[string]string{"OPENCODE_PERMISSION": openCodeAsks},
		pass:     "OPENCODE_* GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY " + vendorKeys,
		login:    "Run `opencode auth login` as the user that runs Belay.",
		terminal: []string{"opencode", "--session", "{session}"},
		endWait:  200 * time.Millisecond,
	}, {
		Name:      "copilot",
		OnRequest: true,
		command:   []string{"copilot", "--acp"},
		pkg:       "@github/copilot",
		mode:      "https://agentclientprotocol.com/protocol/session-modes#agent",
		env:       map[string]string{"COPILOT_ALLOW_ALL": "false"},
		pass:      "COPILOT_* GH_HOST",
		login:     "Run `copilot login` as the user that runs Belay, or set COPILOT_GITHUB_TOKEN.",
	}, {
		Name:      "qwen",
		OnRequest: true,
		command:   []string{"qwen", "--acp"},
		pkg:       "@qwen-code/qwen-code",
		mode:      "default",
		pass:      "QWEN_* OPENAI_* DASHSCOPE_API_KEY",
		login:     "Run `qwen` and then `/auth` as the user that runs Belay, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL.",
	}, {
		Name:      "cline",
		OnRequest: true,
		command:   []string{"cline", "--acp", "--auto-approve", "false"},
		pkg:       "cline",
		// In Cline's shared background server, a command would outlive a stop.
		env:   map[string]string{"CLINE_SESSION_BACKEND_MODE": "local"},
		pass:  "CLINE_API_KEY CLINE_PROVIDER CLINE_MODEL CLINE_DIR CLINE_DATA_DIR CLINE_NO_AUTO_UPDATE",
		login: "Run `cline auth` as the user that runs Belay, or set CLINE_API_KEY.",
	}, {
		Name:      "goose",
		OnRequest: true,
		command:   []string{"goose", "acp"},
		mode:      "approve",
		env:       map[string]string{"GOOSE_MODE": "approve"},
		pass:      "GOOSE_* GOOGLE_API_KEY OLLAMA_HOST " + vendorKeys,
		login:     "Run `goose configure` as the user that runs Belay.",
		caveat:    "This preset has never been run with Goose. See that it asks before you rely on it.",
	}, {
		Name:      "cursor",
		OnRequest: true,
		command:   []string{"cursor-agent", "acp"},
		pass:      "CURSOR_*",
		login:     "Run `cursor-agent login` as the user that runs Belay, or set CURSOR_API_KEY.",
		caveat: "This preset has never been run with Cursor, and Belay cannot make Cursor ask. It is reported to edit files " +
			`unasked, and to ask before a command only while its own approvalMode is "allowlist".`,
	}}
}
