package cli

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/revocation"
)

// askWitnesses has the authority's witnesses, if it has any, shown the log. Evidence
// is of use without them, so it only warns of those that fail. It may return nil.
func (a *app) askWitnesses(s *home.Session) *api.Witnessing {
	answer, err := s.Authority.Witnessing(a.ctx, &api.WitnessRequest{Now: true})
	if err != nil {
		a.Say("warning: no witness was asked: %v", err)
		return nil
	}
	for _, w := range answer.Witnesses {
		if w.Error != "" {
			a.Say("warning: the witness %s did not cosign: %s", w.Name, visible.Line(w.Error))
		}
	}
	return answer
}

// witnessedPacket returns an action's packet once that meets a policy. If the
// waiter gives up first, it returns the packet as it is, with why it falls short.
func (a *app) witnessedPacket(s *home.Session, id attest.ID, policy *revocation.WitnessPolicy, w *client.Patience) (*attest.Set, error) {
	for {
		answer, unasked := s.Authority.Witnessing(a.ctx, &api.WitnessRequest{Now: true})
		packet, err := s.Authority.Packet(a.ctx, id)
		if err == nil {
			err = a.meets(s, packet, policy)
		}
		switch {
		case err == nil:
			return packet, nil
		case unasked != nil:
			err = journal.Advise(err, unasked.Error())
		case answer.Configured == 0:
			return packet, journal.Advise(err, "the authority has no witnesses in its config.yaml")
		}
		if err = journal.Advise(err, "see `countersign doctor`"); !w.Again(a.ctx, err) {
			return packet, err
		}
	}
}

func (a *app) meets(s *home.Session, packet *attest.Set, policy *revocation.WitnessPolicy) error {
	j, err := revocation.Open(s.Home.Config.Root, packet)
	if err != nil {
		return err
	}
	_, err = j.Witnessed(packet, policy, a.Now(), false)
	return err
}
