package cli

import (
	"context"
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
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/upstream"
	"github.com/countersign/countersign/internal/text/textfile"
)

// callsDir is where a home remembers which action each of an agent's calls became.
const callsDir = "calls"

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
	if err := s.home.CheckForAgent(a.ctx); err != nil {
		return nil, err
	}
	return &agent.Agent{
		Client: s.Client, Key: s.key, Work: o.work, Dir: s.home.Path(callsDir), Window: o.window,
		Connect: func(ctx context.Context, principal string) (api.Gateway, error) {
			return s.home.Gateway(ctx, s.key, principal)
		},
	}, nil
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

// catalog asks the server on the command line, or else the one that the home lists.
func (a *app) catalog(connector string, l *launch) (*upstream.Catalog, error) {
	if len(l.argv) == 0 {
		h, err := a.homeAsItIs()
		if err != nil {
			return nil, fmt.Errorf("give the server's command after --, or list it in a home: %w", err)
		}
		listed, err := h.Targets()
		if err != nil {
			return nil, err
		}
		return listed.MCP().Catalog(a.ctx, connector)
	}
	server, err := l.server(connector)
	if err != nil {
		return nil, err
	}
	var folders targets.Folders
	if h, err := a.homeAsItIs(); err == nil { // without a home, there are no keys to hide
		folders.Home = targets.InHome(server.Dir, h.Dir)
	}
	d, err := upstream.New([]upstream.Server{server}, folders)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Catalog(a.ctx, connector)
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
	durationFlag(c, &server.Refresh, "refresh", "how often to look for a change in what is offered")
	c.AddCommand(a.mcpDraftCommand())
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

func (a *app) mcpDraftCommand() *cobra.Command {
	var c *cobra.Command
	var l *launch
	var choice mcp.Choice
	var paths []string
	var output string
	const example = `countersign mcp draft notes --read read_text_file --write write_file --path 'path=/srv/notes/**' -o policy/notes.yaml \
  -- mcp-server-filesystem /srv/notes`
	c = shell.Command("draft CONNECTOR [-- SERVER...]", "Draft a policy from a live server's tools", example, 1, -1, func(args []string) error {
		if args = l.split(c, args); len(args) != 1 {
			return errors.New("name one connector, and put -- before the server's command")
		}
		choice.Connector, choice.Paths = args[0], map[string]string{}
		for _, pair := range paths {
			argument, pattern, _ := strings.Cut(pair, "=")
			if argument == "" || pattern == "" || choice.Paths[argument] != "" {
				return fmt.Errorf("--path takes ARGUMENT=PATTERN once for each argument, and got %q", pair)
			}
			choice.Paths[argument] = pattern
		}
		catalog, err := a.catalog(choice.Connector, l)
		if err != nil {
			return err
		}
		draft, err := mcp.Draft(catalog, choice)
		if err != nil {
			return err
		}
		if output == "-" {
			return a.Result(map[string]string{"policy": string(draft)}, string(draft))
		}
		if err := textfile.Create(output, draft, 0o644); err != nil { // it may have been reviewed and edited
			return err
		}
		a.Say("Wrote %s. Review it, set its status to approved, and publish it.", output)
		return a.Result(map[string]string{"file": output}, "")
	})
	l = launchFlags(c)
	f := c.Flags()
	f.StringSliceVar(&choice.Read, "read", nil, "the `tools` that you know only read")
	f.StringSliceVar(&choice.Write, "write", nil, "the `tools` that take an approval for each call; with neither flag, all of them")
	f.StringArrayVar(&paths, "path", nil, "confine a file path, as `ARGUMENT=PATTERN`, and deny the tools that lack it")
	f.StringVar(&choice.Prefix, "prefix", "", "`text` to put before each tool's name, where two servers share one")
	f.StringVarP(&output, "output", "o", "-", "write the draft to this new `file`")
	return c
}
