package cli

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/signed"
)

func (a *app) exportCommand() *cobra.Command {
	var output string
	c := command("export ID", "Write an action's packet, under a fresh head", "countersign export 3f2a9c -o merge.intoto.jsonl", 1, 1, func(args []string) error {
		s, id, err := a.action(nil, args[0])
		if err != nil {
			return err
		}
		packet, err := s.Authority.Packet(a.ctx, id)
		if err != nil {
			return err
		}
		return a.deliver(output, "packet", packet)
	})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	return c
}

func (a *app) journalCommand() *cobra.Command {
	var output string
	c := command("export [PACKET…]", "Write the journal under a fresh head, with proofs for these packets",
		"countersign journal export -o journal.jsonl merge.intoto.jsonl", 0, -1, func(packets []string) error {
			s, err := a.session(nil)
			if err != nil {
				return err
			}
			indexes, err := a.leavesOf(s, packets)
			if err != nil {
				return err
			}
			journal, err := s.Authority.Vouch(a.ctx, indexes)
			if err != nil {
				return err
			}
			return a.deliver(output, "journal", journal)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	return group("journal", "Give assessors the current revocations", c)
}

// leavesOf returns where packets say that they are in the log. A proof of a
// leaf helps only the statement that is really there.
func (a *app) leavesOf(s *session, packets []string) (indexes []int64, _ error) {
	for _, path := range packets {
		set, err := a.readSet(path)
		if err != nil {
			return nil, err
		}
		before := len(indexes)
		for e := range set.All() {
			switch p := format.PredicateOf(e).(type) {
			case *format.Claim:
				indexes = append(indexes, p.Index)
			case *format.Receipt:
				indexes = append(indexes, p.Index)
			}
		}
		if len(signed.Intakes(set)) > 0 { // an attestation's place is known only from its proof
			for _, p := range format.LinesOf(set).Proofs {
				indexes = append(indexes, p.Index)
			}
		}
		if len(indexes) == before || set.Find(s.home.Config.Root) == nil {
			return nil, attest.BadInput.Errorf("%s is not a packet or an attestation from this deployment", path)
		}
	}
	return indexes, nil
}
