package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/agent/mcp"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/upstream"
)

type agentOptions struct {
	who    *home.Who
	work   string
	window time.Duration
}

func agentFlags(c *cobra.Command) *agentOptions {
	o := &agentOptions{who: whoFlags(c, format.RoleActor), window: agent.DefaultWindow}
	c.Flags().StringVar(&o.work, "work", format.Default, "the work item's `id`")
	return o
}

// agent opens the home as an actor.
func (a *app) agent(o *agentOptions) (*agent.Agent, error) {
	s, err := a.session(o.who)
	if err != nil {
		return nil, err
	}
	actor, err := s.Agent(a.ctx, o.work)
	if err != nil {
		return nil, err
	}
	actor.Window = o.window
	return actor, nil
}

// A launch is an MCP server that the command line gives, after --.
type launch struct {
	unconfined         bool
	argv, env, secrets []string
}

func launchFlags(c *cobra.Command) *launch {
	l := new(launch)
	c.Flags().StringArrayVar(&l.env, "env", nil, "pass this `variable` on to the server, which gets only PATH and TMPDIR otherwise")
	c.Flags().StringArrayVar(&l.secrets, "secret", nil, "pass this `variable` on too, and keep its value out of all that the server says")
	c.Flags().BoolVar(&l.unconfined, "unconfined", false, "accept that the server can read the home, keys included")
	return l
}

// split takes the server's command off the arguments.
func (l *launch) split(c *cobra.Command, args []string) []string {
	if dash := c.ArgsLenAtDash(); dash >= 0 {
		args, l.argv = args[:dash], args[dash:]
	}
	return args
}

func (l *launch) server(name string) (s upstream.Server, err error) {
	s = upstream.Server{Name: name, Command: slices.Clone(l.argv)}
	s.Env, s.Secrets, s.Unconfined = map[string]string{}, map[string]targets.Secret{}, l.unconfined
	for _, name := range l.env {
		var set bool
		if s.Env[name], set = os.LookupEnv(name); !set {
			return s, fmt.Errorf("--env takes the name of a variable that is set, and %.40q is not", strings.SplitAfter(name, "=")[0])
		}
	}
	for _, name := range l.secrets {
		s.Secrets[name] = targets.Secret{Env: name}
	}
	if s.Dir, err = os.Getwd(); filepath.Base(l.argv[0]) != l.argv[0] {
		s.Command[0] = targets.InHome(s.Dir, l.argv[0])
	}
	return s, err
}

func (a *app) mcpCommand() *cobra.Command {
	var c *cobra.Command
	var o *agentOptions
	var l *launch
	server := &mcp.Server{Refresh: mcp.DefaultRefresh, Warn: func(message string) { a.Say("countersign: %s", message) }}
	const example = "countersign mcp\ncountersign mcp -- mcp-server-filesystem /srv/notes"
	c = shell.Command("mcp [-- SERVER...]", "Serve an agent the tools that it can reach, over MCP", example, 0, -1, func(args []string) (err error) {
		a.Answered = true // standard output is the protocol's
		if len(l.split(c, args)) > 0 {
			return errors.New("put -- before the server's command")
		}
		if server.Agent, err = a.agent(o); err != nil {
			return err
		}
		if len(l.argv) > 0 {
			if err := a.embed(server, l); err != nil {
				return err
			}
		}
		return server.Serve(a.ctx, a.Input, a.Stdout)
	})
	o, l = agentFlags(c), launchFlags(c)
	c.Flags().StringVar(&server.Connector, "connector", "", "serve only the connector with this `id`, which is the one after -- if there is one")
	durationFlag(c, &o.window, "window", "how long after its answer a repeated write gets that answer again")
	durationFlag(c, &server.Wait, "wait", "have a call wait this long for its decision; keep it under the host's time-out")
	durationFlag(c, &server.Refresh, "refresh", "how often to look for a change in what is offered")
	c.AddCommand(a.mcpDraftCommand(), a.mcpLoginCommand())
	return c
}

// embed makes this process the gateway of the server on the command line.
func (a *app) embed(s *mcp.Server, l *launch) error {
	gateways, err := s.Gateways(a.ctx)
	if err != nil {
		return err
	}
	switch names := slices.Sorted(maps.Keys(gateways)); {
	case len(names) == 0:
		return errors.New("no published binding admits a tool of an MCP server: start with `countersign mcp draft`")
	case len(names) == 1 && s.Connector == "":
		s.Connector = names[0]
	case gateways[s.Connector] == "":
		return fmt.Errorf("say which connector this server is with --connector: one of %q", names)
	}
	server, err := l.server(s.Connector)
	if err != nil {
		return err
	}
	h := a.opened
	h.Config.Targets.MCP = append(slices.DeleteFunc(h.Config.Targets.MCP, func(s upstream.Server) bool { return s.Name == server.Name }), server)
	if _, err := h.LocalGateway(a.ctx, gateways[s.Connector]); err != nil {
		return fmt.Errorf("a server after -- needs the gateway's key in this home, so list it in the gateway's config.yaml instead: %w", err)
	}
	a.Say("Separation: logical. This process is both the actor and the gateway of %s, which it launches itself.", s.Connector)
	return nil
}
