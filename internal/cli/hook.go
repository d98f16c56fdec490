package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent/hook"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/text/visible"
)

// blocked is the one exit code on which every host stops a call.
const blocked shell.ExitCode = 2

type hookOptions struct {
	*agentOptions
	host            *hook.Host
	timeout         time.Duration
	except, matcher string
	settings        bool
}

func (a *app) hookCommand() *cobra.Command {
	var commands []*cobra.Command
	for _, host := range hook.Hosts {
		commands = append(commands, a.hostCommand(host))
	}
	return group("hook", "Check the tools that an agent's own host runs", commands...)
}

func (a *app) hostCommand(host *hook.Host) *cobra.Command {
	o := hookOptions{host: host, timeout: 20 * time.Second}
	example := fmt.Sprintf("countersign hook %s --settings --matcher '%s'", host.Name, host.Tools)
	c := shell.Command(host.Name, "Check and record a tool call of "+host.Title+" on standard input; exit 2 blocks it", example, 0, 0, func([]string) error {
		run := a.hook
		if o.settings {
			run = a.hookSettings
		}
		err := run(o)
		if err == nil {
			return nil
		}
		a.Complain(err)
		if host.ReadsOutput() && !o.settings {
			a.JSON = true
			_ = a.Result(host.Denial(visible.Text(err.Error())), "") // the exit code blocks it too
		}
		return blocked
	})
	o.agentOptions = agentFlags(c)
	durationFlag(c, &o.timeout, "timeout", "block the call if there is no answer in this time")
	f := c.Flags()
	f.StringVar(&o.except, "except", "", "leave alone the tools that match this `pattern`, such as those of a gateway: "+host.Ours)
	f.BoolVar(&o.settings, "settings", false, "print the settings that install the hook with these flags")
	f.StringVar(&o.matcher, "matcher", "*", "with --settings, the `tools` that "+host.Title+" runs the hook for")
	if host.ReadsOutput() {
		// This hides the program's --json: the host would take an error in JSON for an answer with no objection.
		f.Bool("json", false, "")
		f.Lookup("json").Hidden = true
	}
	return c
}

// hook gives up on work that is stuck or panics, rather than wait for it.
func (a *app) hook(o hookOptions) error {
	ctx, cancel := context.WithTimeout(a.ctx, o.timeout)
	defer cancel()
	var event atomic.Pointer[hook.Event]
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
		err = worker.handleEvent(o, &event)
	}()
	var err error
	select {
	case err = <-done:
		a.opened = worker.opened
	case <-ctx.Done():
		err = attest.Unavailable.Errorf("the hook had no answer within %v", o.timeout)
	}
	return event.Load().Explain(err)
}

// handleEvent answers the event on standard input, and leaves it in seen once it is read.
func (a *app) handleEvent(o hookOptions, seen *atomic.Pointer[hook.Event]) error {
	data, err := a.Read("-", format.MaxAttestation) // an event also holds the tool's output
	if err != nil {
		return err
	}
	event, err := o.host.Parse(data)
	if err != nil || match.Pattern(o.except, event.Tool) {
		return err
	}
	seen.Store(event)
	actor, err := a.agent(o.agentOptions)
	if err != nil {
		return err
	}
	actor.Sweep()
	return event.Handle(a.ctx, actor)
}

// hookSettings spells every path in full, since a hook runs wherever the agent is.
func (a *app) hookSettings(o hookOptions) error {
	if runtime.GOOS == "windows" && !o.host.Windows {
		return fmt.Errorf("these settings need a POSIX shell, which %s does not use on Windows: run it in WSL", o.host.Title)
	}
	actor, err := a.agent(o.agentOptions)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	argv := []string{self, "hook", o.host.Name, "--home=" + a.opened.Dir, "--as=" + actor.Key.Principal, "--work=" + o.work, "--timeout=" + o.timeout.String()}
	if kms.IsReference(o.who.KeyFile) {
		argv = append(argv, "--key="+o.who.KeyFile)
	} else if o.who.KeyFile != "" {
		key, err := filepath.Abs(o.who.KeyFile)
		if err != nil {
			return err
		}
		argv = append(argv, "--key="+key)
	}
	if o.except != "" {
		argv = append(argv, "--except="+o.except)
	}
	settings, err := o.host.Settings(argv, o.matcher, o.timeout)
	if err != nil {
		return err
	}
	a.Say("%s A tool that the matcher names and no binding admits is blocked.", o.host.Install)
	return a.Write("-", settings)
}
