package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/mux"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Check, compare, show and publish a policy",
		a.policyCheckCommand(), a.policyDiffCommand(), a.policyShowCommand(), a.policyPublishCommand())
}

// loadPolicy reads the policy that args names, or else the home's. It does not
// open the home.
func (a *app) loadPolicy(args []string) (*policy.Policy, error) {
	if len(args) > 0 && args[0] == "-" {
		text, err := a.Read("-", format.MaxPolicy)
		if err != nil {
			return nil, err
		}
		return policy.Parse(mux.Kinds(), "standard input", text)
	}
	if len(args) > 0 {
		return policy.Load(mux.Kinds(), args[0])
	}
	path := filepath.Join(a.homePath(), home.PolicyFile)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s: name the policy's file or folder", path)
	}
	return policy.Load(mux.Kinds(), path)
}

func (a *app) compilePolicy(args []string) ([]*format.Binding, error) {
	p, err := a.loadPolicy(args)
	if err != nil {
		return nil, err
	}
	return p.Compile()
}

// inspectCommand returns a command on a policy and the live servers' tools.
func (a *app) inspectCommand(name, short, example string, run func(path []string, servers liveServers) error) *cobra.Command {
	var c *cobra.Command
	var servers liveServers
	c = shell.Command(name+" [PATH] [--connector ID -- SERVER...]", short, example, 0, -1, func(args []string) error {
		if args = servers.split(c, args); len(args) > 1 {
			return errors.New("name one file or folder: the files of a folder are merged")
		}
		return run(args, servers)
	})
	servers.launch = launchFlags(c)
	c.Flags().StringArrayVar(&servers.connectors, "connector", nil, "for C-6, the `id` of a connector whose MCP server follows --, or is listed in the home")
	c.Flags().StringArrayVar(&servers.lists, "tools", nil, "for C-6, a connector's saved reply to tools/list, as `ID=FILE`")
	return c
}

func (a *app) policyCheckCommand() *cobra.Command {
	var sarif bool
	const example = `countersign policy check policy/
countersign policy check policy/ --sarif > policy.sarif
countersign policy check policy/ --connector tracker -- tracker-mcp --stdio`
	c := a.inspectCommand("check", "Report all that is wrong with a policy; needs no home", example, func(path []string, servers liveServers) error {
		p, err := a.loadPolicy(path)
		if err != nil {
			return err
		}
		live, err := a.liveTools(servers)
		if err != nil {
			return err
		}
		report := p.Report(a.ctx, live)
		if err := a.printReport(report, sarif); err != nil || report.Passed {
			return err
		}
		return shell.ExitCode(attest.ExitCode(report.Findings.Err()))
	})
	c.Flags().BoolVar(&sarif, "sarif", false, "print SARIF 2.1.0, for code scanning")
	return c
}

func (a *app) printReport(report *policy.Report, sarif bool) error {
	if !sarif {
		return a.Result(report, report.String())
	}
	data, err := report.SARIF()
	if err != nil {
		return err
	}
	return a.Write("-", append(data, '\n'))
}

func (a *app) policyShowCommand() *cobra.Command {
	var mermaid bool
	const example = "countersign policy show\ncountersign policy show policy/ --mermaid"
	c := a.inspectCommand("show", "Show the stages, gates and tools that are published, or a file's", example, func(path []string, servers liveServers) error {
		view, err := a.policyView(path, servers)
		if err != nil {
			return err
		}
		text := view.String()
		if mermaid {
			text = view.Mermaid()
		}
		if err := a.Result(view, text); err != nil || view.Findings.Err() == nil {
			return err
		}
		return attest.PolicyRefused.Errorf("the policy fails its checks, so this is not a design that can be published")
	})
	c.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	return c
}

// policyView returns the design at a path. With none it returns what is
// published, for which the home's file stands in only if it says the same.
func (a *app) policyView(path []string, servers liveServers) (*policy.View, error) {
	p, unread := a.loadPolicy(path)
	if len(path) > 0 && unread != nil {
		return nil, unread
	}
	live, err := a.liveTools(servers)
	if err != nil {
		return nil, err
	}
	if len(path) > 0 {
		return p.View(live), nil
	}
	h, err := a.homeAsItIs()
	if err != nil {
		return nil, err
	}
	c, err := h.Ceremony(a.ctx)
	if err != nil {
		return nil, err
	}
	_, absent := os.Stat(h.Path(home.PolicyFile))
	switch {
	case c.State.Partial:
		a.Say("These are the published bindings in which you have a part.")
	case unread == nil && isPublished(c, p):
		return p.View(live), nil
	case absent == nil:
		a.Say("This is what is published. %s says otherwise: see `countersign policy diff`.", h.Path(home.PolicyFile))
	}
	if len(c.Published()) == 0 {
		a.Say("No binding is published, so no tool can be used: see `countersign policy publish`.")
	}
	if len(live) > 0 {
		a.Say("The servers' tools were not compared: that takes the policy's PATH.")
	}
	return policy.PublishedView(c.PublishedPolicy()), nil
}

// isPublished reports whether publishing p would change nothing.
func isPublished(c *ceremony.Ceremony, p *policy.Policy) bool {
	bindings, err := p.Compile()
	return err == nil && len(policy.Plan(c.PublishedPolicy(), bindings).Changes) == 0
}

func (a *app) policyDiffCommand() *cobra.Command {
	var from string
	var afresh *[]string
	const example = "countersign policy diff\ncountersign policy diff policy/ --from ../main/policy/"
	c := shell.Command("diff [PATH]", "Say whether a policy narrows or widens what is published", example, 0, 1, func(args []string) error {
		next, err := a.compilePolicy(args)
		if err != nil {
			return err
		}
		diff, err := a.policyDiff(from, next, *afresh)
		if err != nil {
			return err
		}
		if err := a.Result(diff, diff.String()); err != nil {
			return err
		}
		return diff.Err()
	})
	c.Flags().StringVar(&from, "from", "", "compare with the policy at this `path` instead; needs no home")
	afresh = afreshFlag(c)
	return c
}

// policyDiff compares next with the policy at path, or else with what is published.
func (a *app) policyDiff(path string, next []*format.Binding, afresh []string) (*policy.Diff, error) {
	if path != "" {
		before, err := a.compilePolicy([]string{path})
		if err != nil {
			return nil, err
		}
		return policy.Plan(before, next), nil
	}
	h, err := a.homeAsItIs()
	if err != nil {
		return nil, err
	}
	c, err := h.Ceremony(a.ctx)
	if err != nil {
		return nil, err
	}
	if c.State.Partial {
		return nil, attest.Forbidden.Errorf("this home's key reads only some bindings, so it cannot tell what a policy would change: use the root's home, or a key of an assessor or of an approver of every scope")
	}
	diff := planPolicy(c, next, afresh)
	return diff, a.listEnded(h, diff, c.Last)
}
