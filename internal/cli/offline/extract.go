package offline

import (
	"fmt"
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
	c := shell.Command("extract DIR ID", "Write one action's packet from an export's folder or zip, offline",
		p.Name+" extract q1 3f2a9c -o merge.intoto.jsonl", 2, 2, func(args []string) error {
			digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(args[1])), "sha256:")
			if len(digits) < 4 || !format.IsHex(digits) {
				return attest.BadInput.Errorf("%.80q is not an id: give at least its first 4 hex digits", args[1])
			}
			return p.extract(args[0], digits, output)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	return c
}

func (p Program) extract(path, digits, output string) error {
	if err := notOver(path, output); err != nil {
		return err
	}
	files, done, err := p.openExport(path)
	if err != nil {
		return err
	}
	defer done()
	folder, err := export.Open(files)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	packet, err := folder.Packet(p.Context, digits)
	if err != nil {
		return err
	}
	for e := range packet.All() {
		if head, ok := format.PredicateOf(e).(*format.Head); ok && p.Now().After(head.NotAfter.Std()) {
			p.Say("The export expired on %s. Check this packet with --allow-stale, or ask for a new export to learn of later revocations.", head.NotAfter)
		}
	}
	return p.Deliver(output, "packet", packet)
}
