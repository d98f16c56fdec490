// Package offline holds the commands that read only the files that they are
// given: verify, audit and extract. They are the whole of countersign-verify,
// and a part of countersign.
package offline

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/verify"
)

// A Program is one run of either program. Its fields are all that they differ in.
type Program struct {
	*shell.Shell
	VerifyName string // what its user types to check a packet
	// Foreign is the audit's [verify.AuditOptions.Foreign].
	Foreign func(verify.Foreign) (*attest.Envelope, error)
}

const name = "countersign-verify"

// Run runs countersign-verify, and returns its exit code.
func Run(ctx context.Context, args []string, env shell.Env) int {
	p := Program{Shell: shell.New(ctx, name, env), VerifyName: name, Foreign: leftOut}
	root := p.rootCommand()
	root.SetArgs(args)
	return p.Exit(root.Execute())
}

// Commands returns the commands of countersign-verify, for listing and not for running.
func Commands() *cobra.Command {
	return Program{Shell: &shell.Shell{Name: name}, VerifyName: name}.rootCommand()
}

func (p Program) rootCommand() *cobra.Command {
	root := p.VerifyCommand()
	root.Use = name + " PACKET…"
	root.Long = root.Short + `.

This is the part of countersign that an assessor needs. An export that cites
evidence from Sigstore or an outside key is incomplete here: give that one to
the full program.

` + shell.ExitCodes
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(p.AuditCommand(), p.ExtractCommand(), p.VersionCommand())
	return p.Root(root)
}

// leftOut stands in for Sigstore's libraries, which bring network code with them.
func leftOut(f verify.Foreign) (*attest.Envelope, error) {
	return nil, attest.Unsupported.Errorf("%s cannot check a signature by %s: use the full program, `countersign audit`", name, f.Signer)
}
