//go:build hosts

package hosttest

import (
	"fmt"
	"strings"
)

// A host is how one real program is set up and started. Its files are named
// from its home folder, and $MODEL is the model's address.
type host struct {
	name    string // as `countersign hook` has it
	title   string // as the manual has it
	argv    []string
	env     []string
	files   map[string]string
	hooks   string // the file for the hook's settings
	servers string // and for MCP servers
	// unasked is the flags with which it runs its own tools and asks nobody, so that only the hook can stop one.
	unasked []string
	// strict says that it can be told to block a call whose hook outlasts the time-out.
	strict bool
	// direct is the settings of the server "shop", at $SHOP.
	direct string
	// ours is the pattern that the manual gives for --except.
	ours string

	shell func(command, caption string) call
	// edits makes a file, reads it if the host has a tool for that, and changes its "old" to "new".
	edits  func(path string) []call
	remote func(server, tool string) (toModel, toHook string)
}

func named(format string) func(server, tool string) (string, string) {
	return func(server, tool string) (string, string) {
		name := fmt.Sprintf(format, server, tool)
		return name, strings.Replace(name, "/", "__", 1)
	}
}

func captioned(tool string) func(command, caption string) call {
	return func(command, caption string) call {
		return call{tool, object{"command": command, "description": caption}}
	}
}

var hosts = []host{{
	name: "claude-code", title: "Claude Code",
	argv:    []string{"claude", "-p", "Go.", "--permission-mode", "default", "--allowedTools", "mcp__countersign"},
	unasked: []string{"--allowedTools", "Bash,Write,Edit,mcp__shop"}, strict: true,
	env: []string{
		"ANTHROPIC_BASE_URL=$MODEL", "ANTHROPIC_API_KEY=none",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1",
	},
	hooks: "app/.claude/settings.json", servers: "app/.mcp.json",
	direct: `{"mcpServers": {"shop": {"type": "http", "url": "$SHOP"}}}`,
	ours:   "mcp__countersign__*",
	shell:  captioned("Bash"),
	edits: func(path string) []call {
		return []call{
			{"Write", object{"file_path": path, "content": "old\n"}},
			{"Read", object{"file_path": path}},
			{"Edit", object{"file_path": path, "old_string": "old", "new_string": "new"}},
		}
	},
	remote: named("mcp__%s__%s"),
}, {
	name: "codex", title: "Codex",
	// Nobody is here to trust the hook under /hooks.
	argv:    []string{"codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "Go."},
	unasked: []string{"--sandbox", "danger-full-access"},
	files: map[string]string{".codex/config.toml": `
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
model_providers.scripted = {name = "scripted", base_url = "$MODEL/v1", wire_api = "responses"}
`},
	hooks: ".codex/hooks.json", servers: ".codex/config.toml",
	direct: "[mcp_servers.shop]\nurl = \"$SHOP\"\nrequired = true\ndefault_tools_approval_mode = \"approve\"\n",
	ours:   "mcp__countersign__*",
	shell:  func(command, _ string) call { return call{"exec_command", object{"cmd": command}} },
	edits: func(path string) []call {
		return []call{
			{"apply_patch", object{"input": "*** Begin Patch\n*** Add File: " + path + "\n+old\n*** End Patch\n"}},
			{"apply_patch", object{"input": "*** Begin Patch\n*** Update File: " + path + "\n@@\n-old\n+new\n*** End Patch\n"}},
		}
	},
	remote: named("mcp__%s/%s"),
}, {
	name: "gemini", title: "Gemini CLI",
	argv:    []string{"gemini", "--model", "gemini-2.5-pro", "--prompt", "Go."},
	unasked: []string{"--approval-mode", "yolo"},
	env:     []string{"GOOGLE_GEMINI_BASE_URL=$MODEL", "GEMINI_API_KEY=none", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"},
	files: map[string]string{".gemini/settings.json": `{
		"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"disableLoopDetection": true},
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}, "tools": {"useRipgrep": false}}`},
	hooks: ".gemini/settings.json", servers: ".gemini/settings.json",
	direct: `{"mcpServers": {"shop": {"httpUrl": "$SHOP", "trust": true}}}`,
	ours:   "mcp_countersign_*",
	shell:  captioned("run_shell_command"),
	edits: func(path string) []call {
		return []call{
			{"write_file", object{"file_path": path, "content": "old\n"}},
			{"read_file", object{"file_path": path}},
			{"replace", object{"file_path": path, "old_string": "old", "new_string": "new", "instruction": "Renew it."}},
		}
	},
	remote: named("mcp_%s_%s"),
}, {
	name: "copilot", title: "Copilot CLI",
	argv:    []string{"copilot", "--allow-tool", "countersign", "--disable-builtin-mcps", "--prompt", "Go."},
	unasked: []string{"--allow-all-tools"},
	env: []string{
		"COPILOT_PROVIDER_BASE_URL=$MODEL", "COPILOT_PROVIDER_TYPE=anthropic", "COPILOT_PROVIDER_API_KEY=none", "COPILOT_MODEL=claude-sonnet-4",
		"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false",
	},
	hooks: ".copilot/hooks/countersign.json", servers: ".copilot/mcp-config.json",
	direct: `{"mcpServers": {"shop": {"type": "http", "url": "$SHOP", "tools": ["*"]}}}`,
	ours:   "countersign-*",
	shell:  captioned("bash"),
	edits: func(path string) []call {
		return []call{
			{"create", object{"path": path, "file_text": "old\n"}},
			{"view", object{"path": path}},
			{"edit", object{"path": path, "old_str": "old", "new_str": "new"}},
		}
	},
	remote: named("%s-%s"),
}}
