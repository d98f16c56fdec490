package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent/hook"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// blocked is the one exit code on which Claude Code stops a call.
const blocked shell.ExitCode = 2

type hookOptions struct {
	*agentOptions
	timeout         time.Duration
	except, matcher string
	settings        bool
}

func (a *app) hookCommand() *cobra.Command {
	o := hookOptions{timeout: 20 * time.Second}
	const example = "countersign hook claude-code --settings --matcher 'Bash|Write|Edit'"
	c := shell.Command("claude-code", "Check and record the tool call on standard input; exit 2 blocks it", example, 0, 0, func([]string) error {
		run := a.hook
		if o.settings {
			run = a.hookSettings
		}
		if err := run(o); err != nil {
			a.Complain(err)
			return blocked
		}
		return nil
	})
	o.agentOptions = agentFlags(c)
	durationFlag(c, &o.timeout, "timeout", "block the call if there is no answer in this time")
	f := c.Flags()
	f.StringVar(&o.except, "except", "", "leave alone the tools that match this `pattern`, such as those of a gateway: mcp__countersign__*")
	f.BoolVar(&o.settings, "settings", false, "print the settings that install the hook with these flags")
	f.StringVar(&o.matcher, "matcher", "*", "with --settings, the `tools` that Claude Code runs the hook for")
	return group("hook", "Check the tools that an agent's own host runs", c)
}

// hook gives up on work that is stuck or panics, rather than wait for it.
func (a *app) hook(o hookOptions) error {
	ctx, cancel := context.WithTimeout(a.ctx, o.timeout)
	defer cancel()
	worker, done := *a, make(chan error, 1)
	worker.ctx = ctx
	go func() {
		var err error
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the hook failed: %v", p)
			}
			done <- err
		}()
		err = worker.handleEvent(o)
	}()
	select {
	case err := <-done:
		a.opened = worker.opened
		return err
	case <-ctx.Done():
		return attest.Unavailable.Errorf("the hook had no answer within %v", o.timeout)
	}
}

func (a *app) handleEvent(o hookOptions) error {
	data, err := a.Read("-", format.MaxAttestation) // an event also holds the tool's output
	if err != nil {
		return err
	}
	event, err := hook.Parse(data)
	if err != nil || match.Pattern(o.except, event.Tool) {
		return err
	}
	actor, err := a.agent(o.agentOptions)
	if err != nil {
		return err
	}
	actor.Sweep()
	return event.Handle(a.ctx, actor)
}

// hookSettings spells every path in full, since a hook runs wherever the agent is.
func (a *app) hookSettings(o hookOptions) error {
	actor, err := a.agent(o.agentOptions)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	argv := []string{self, "hook", "claude-code", "--home=" + a.opened.Dir, "--as=" + actor.Key.Principal, "--work=" + o.work, "--timeout=" + o.timeout.String()}
	if o.who.KeyFile != "" {
		key, err := filepath.Abs(o.who.KeyFile)
		if err != nil {
			return err
		}
		argv = append(argv, "--key="+key)
	}
	if o.except != "" {
		argv = append(argv, "--except="+o.except)
	}
	settings, err := hook.Settings(argv, o.matcher, o.timeout)
	if err != nil {
		return err
	}
	a.Say("Merge this into .claude/settings.json. A tool that the matcher names and no binding admits is blocked.")
	return a.Write("-", settings)
}
