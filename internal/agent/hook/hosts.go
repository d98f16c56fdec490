package hook

import (
	"regexp"
	"time"
)

// A Host is a program that runs an agent's tools, and asks a hook first. Every
// one stops a call if its hook exits with 2 and says something.
type Host struct {
	Name  string // of our command
	Title string
	// Install says where the settings go.
	Install string
	// Tools is an example of a matcher, and Ours the pattern of the host's names for the tools of `countersign mcp`.
	Tools, Ours string
	// Windows says that the host gives its hooks a POSIX shell there too.
	Windows bool

	// The host's names for its events. Without failed, a failure is told after
	// the call like a success, or not at all.
	before, after, failed string
	// remote matches the names of tools that an MCP server runs.
	remote *regexp.Regexp
	// asides are the arguments, by a pattern of tools, that are no part of what
	// runs. A model words them anew each time, and they could mislead an approver.
	asides map[string]string
	// verdict and reason are the members with which standard output blocks a
	// call, for a host that looks there.
	verdict, reason string
	// wait is the name of the time-out in the settings, and tick its unit.
	wait string
	tick time.Duration
	// strict says that the settings can have a call blocked whose hook never answers.
	strict bool
	// flat says that the settings list commands, each with its own matcher.
	flat bool
}

// Hosts lists the hosts that the hook answers.
var Hosts = []*Host{{
	Name: "claude-code", Title: "Claude Code", Tools: "Read|Edit|Write|Bash", Ours: "mcp__countersign__*", Windows: true,
	Install: "Merge this into .claude/settings.json.",
	before:  "PreToolUse", after: "PostToolUse", failed: "PostToolUseFailure",
	remote: regexp.MustCompile(`^mcp__`),
	asides: map[string]string{"Bash": "description"},
	wait:   "timeout", tick: time.Second, strict: true,
}, {
	Name: "codex", Title: "Codex", Tools: "Bash|apply_patch", Ours: "mcp__countersign__*",
	Install: "Merge this into ~/.codex/hooks.json, and trust it under /hooks in Codex, which skips it until then.",
	before:  "PreToolUse", after: "PostToolUse",
	remote: regexp.MustCompile(`^mcp__`),
	asides: map[string]string{"Bash": "description"},
	wait:   "timeout", tick: time.Second,
}, {
	Name: "gemini", Title: "Gemini CLI", Tools: "read_file|replace|write_file|run_shell_command", Ours: "mcp_countersign_*",
	Install: "Merge this into ~/.gemini/settings.json.",
	before:  "BeforeTool", after: "AfterTool",
	remote:  regexp.MustCompile(`^mcp_`),
	asides:  map[string]string{"run_shell_command": "description", "*": "wait_for_previous"},
	verdict: "decision", reason: "reason",
	wait: "timeout", tick: time.Millisecond,
}, {
	Name: "copilot", Title: "Copilot CLI", Tools: "Read|Edit|Write|Bash", Ours: "countersign-*",
	Install: "Save this as ~/.copilot/hooks/countersign.json.",
	before:  "PreToolUse", after: "PostToolUse", failed: "PostToolUseFailure",
	remote:  regexp.MustCompile(`-`), // between the server's name and the tool's
	asides:  map[string]string{"Bash": "description"},
	verdict: "permissionDecision", reason: "permissionDecisionReason",
	wait: "timeoutSec", tick: time.Second, flat: true,
}}

// events returns the events that the hook answers.
func (h *Host) events() []string {
	if h.failed == "" {
		return []string{h.before, h.after}
	}
	return []string{h.before, h.after, h.failed}
}

// ReadsOutput reports whether the host takes standard output as the hook's answer, whatever the exit code.
func (h *Host) ReadsOutput() bool { return h.verdict != "" }

// Denial returns what to print there to block a call, and tell the model why.
func (h *Host) Denial(why string) map[string]string {
	return map[string]string{h.verdict: "deny", h.reason: why}
}
