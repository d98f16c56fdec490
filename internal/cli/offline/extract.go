package offline

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
)

// ExtractCommand returns the command that takes one packet out of an export.
func (p Program) ExtractCommand() *cobra.Command {
	var output string
	c := shell.Command("extract DIR ID", "Write one action's packet from an export, offline",
		p.Name+" extract q1 3f2a9c -o merge.intoto.jsonl", 2, 2, func(args []string) error {
			digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(args[1])), "sha256:")
			if len(digits) < 4 || !format.IsHex(digits) {
				return attest.BadInput.Errorf("%.80q is not an id: give at least its first 4 hex digits", args[1])
			}
			if err := p.isFolder(args[0]); err != nil {
				return err
			}
			folder, err := export.Open(os.DirFS(args[0]))
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			packet, err := folder.Packet(p.Context, digits)
			if err != nil {
				return err
			}
			return p.Deliver(output, "packet", packet)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	return c
}
