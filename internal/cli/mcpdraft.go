package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/agent/mcp"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/upstream"
	"github.com/countersign/countersign/internal/text/textfile"
)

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
		draft, advice, err := mcp.Draft(catalog, choice, a.publishedHere())
		if err != nil {
			return err
		}
		for _, text := range advice {
			a.Say("%s", text)
		}
		if output == "-" {
			return a.Result(map[string]any{"policy": string(draft), "advice": advice}, string(draft))
		}
		if err := textfile.Create(output, draft, 0o644); err != nil { // it may have been reviewed and edited
			return err
		}
		a.Say("Wrote %s. Review it, set its status to approved, and publish it.", output)
		return a.Result(map[string]any{"file": output, "advice": advice}, "")
	})
	l = launchFlags(c)
	f := c.Flags()
	f.StringSliceVar(&choice.Read, "read", nil, "the `tools` that you know only read")
	f.StringSliceVar(&choice.Write, "write", nil, "the `tools` that take an approval for each call; with neither flag, all of them")
	f.StringArrayVar(&paths, "path", nil, "confine a file path, as `ARGUMENT=PATTERN`, and deny the tools that lack it")
	f.StringVar(&choice.Prefix, "prefix", "", "`text` to put before each tool's name, where two servers share one")
	f.StringVar(&choice.Profile, "profile", "", "give the tools only to actors of the profile with this `name`, which keeps them apart from other bindings")
	f.StringVarP(&output, "output", "o", "-", "write the draft to this new `file`")
	return c
}

// publishedHere returns the published bindings that this home can read. A draft needs no home, so there may be none.
func (a *app) publishedHere() []*format.Binding {
	h, err := a.homeAsItIs()
	if err != nil {
		return nil
	}
	c, err := h.Ceremony(a.ctx)
	if err != nil {
		a.Say("warning: cannot read what is published: %v", err)
		return nil
	}
	if c.State.Partial {
		a.Say("warning: this home's key reads only some bindings, so the draft takes no account of the others.")
	}
	return c.Published()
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
	d.Log = a.logger()
	return d.Catalog(a.ctx, connector)
}
