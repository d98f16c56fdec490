package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/targets/upstream"
)

func (a *app) mcpLoginCommand() *cobra.Command {
	return shell.Command("login CONNECTOR", "Sign this home in to a remote server that needs OAuth", "countersign mcp login wiki", 1, 1, func(args []string) error {
		h, err := a.homeAsItIs()
		if err != nil {
			return err
		}
		listed, err := h.Targets()
		if err != nil {
			return err
		}
		connector := args[0]
		if err := listed.MCP().Login(a.ctx, connector, upstream.Person{Say: a.Say, Types: a.Input}); err != nil {
			return err
		}
		catalog, err := listed.MCP().Catalog(a.ctx, connector)
		if err != nil {
			return fmt.Errorf("the login is kept, but: %w", err)
		}
		a.Say("Signed in to %s, which lists its tools with the new token.", connector)
		return a.Result(map[string]any{"connector": connector, "tools": catalog.ToolNames()}, "")
	})
}
