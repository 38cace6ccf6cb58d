//go:build interop

package realagents

// recipe points an agent at the model, and turns off its updates and telemetry.
type recipe struct {
	// program is below node_modules.
	program string
	needs   []string
	env     string
	// files go below the home folder.
	files map[string]string
}

var recipes = map[string]recipe{
	"claude": {
		program: ".bin/claude-agent-acp", needs: []string{"node"},
		env: `ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy CLAUDE_CODE_MAX_RETRIES=0
			CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1
			DISABLE_TELEMETRY=1 DISABLE_ERROR_REPORTING=1 DISABLE_AUTOUPDATER=1`,
	},
	"codex": {
		program: ".bin/codex-acp", needs: []string{"node", "bwrap"},
		env: "OPENAI_MOCK_KEY=dummy",
		files: map[string]string{".codex/config.toml": `model = "gpt-5.4"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
cli_auth_credentials_store = "file"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { plugins = false, apps = false, remote_models = false }

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "OPENAI_MOCK_KEY"
request_max_retries = 0
stream_max_retries = 0
`},
	},
	"gemini": {
		program: ".bin/gemini", needs: []string{"node"},
		env: `GOOGLE_GEMINI_BASE_URL={url} GEMINI_API_KEY=dummy GEMINI_MODEL=gemini-2.5-flash
			GEMINI_TELEMETRY_ENABLED=false`,
		files: map[string]string{".gemini/settings.json": `{
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	"privacy": {"usageStatisticsEnabled": false},
	"telemetry": {"enabled": false},
	"security": {"auth": {"selectedType": "gemini-api-key"}}
}`},
	},
	"copilot": {
		program: ".bin/copilot", needs: []string{"node"},
		env: "COPILOT_PROVIDER_BASE_URL={url}/v1 COPILOT_MODEL=m COPILOT_OFFLINE=true COPILOT_AUTO_UPDATE=false",
	},
	"qwen": {
		program: ".bin/qwen", needs: []string{"node"},
		env: "OPENAI_BASE_URL={url}/v1 OPENAI_API_KEY=dummy OPENAI_MODEL=m",
		// Its suggestions and its memory would take the scripted model's replies.
		files: map[string]string{".qwen/settings.json": `{
	"general": {"enableAutoUpdate": false},
	"privacy": {"usageStatisticsEnabled": false},
	"telemetry": {"enabled": false},
	"ui": {"enableFollowupSuggestions": false},
	"memory": {"enableManagedAutoMemory": false}
}`},
	},
	"cline": {
		program: ".bin/cline",
		env:     "CLINE_PROVIDER=openai-compatible CLINE_API_KEY=dummy CLINE_NO_AUTO_UPDATE=1",
		files: map[string]string{
			".cline/data/settings/global-settings.json": `{"telemetryOptOut": true, "autoUpdateEnabled": false}`,
			".cline/data/settings/providers.json": `{"version": 1, "providers": {"openai-compatible": {
	"updatedAt": "2026-01-01T00:00:00.000Z",
	"settings": {"provider": "openai-compatible", "apiKey": "dummy", "model": "m", "baseUrl": "{url}/v1"}
}}}`,
		},
	},
	"opencode": {
		// The entry in .bin works only if npm ran the package's scripts.
		program: "opencode-linux-{arch}/bin/opencode",
		env: `OPENCODE_PURE=1 OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_SHARE=1
			OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_CLAUDE_CODE=1
			OPENCODE_DISABLE_EXTERNAL_SKILLS=1`,
		files: map[string]string{".npmrc": "offline=true\n", ".config/opencode/opencode.json": `{
	"autoupdate": false, "share": "disabled", "enabled_providers": ["mock"], "model": "mock/m",
	"provider": {"mock": {
		"npm": "@ai-sdk/openai-compatible",
		"options": {"baseURL": "{url}/v1", "apiKey": "dummy"},
		"models": {
			"m": {"reasoning": true, "limit": {"context": 100000, "output": 4000}, "cost": {"input": 10, "output": 100}},
			"other": {"limit": {"context": 100000, "output": 4000}}
		}
	}}
}`},
	},
}
