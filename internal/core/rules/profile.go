package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// noteProfile takes in a certificate as it is published.
func noteProfile(s State, c *format.Certificate) {
	if last := s.Get(key("profile", c.Principal)); c.Profile != "" && c.Profile != last {
		s.Set(key("profile", c.Principal), c.Profile)
		store(s, key("tenure", c.Principal), tenure(s, c.Principal)+1)
	}
}

// tenure counts the profiles that an actor has had in turn, so that going back
// to one revives nothing.
func tenure(s State, actor string) int64 { return load[int64](s, key("tenure", actor)) }

func noteTenure(s State, d *signed.Decision) {
	store(s, key("standing", d.ID()), tenure(s, d.Body.Standing.Actor))
}

func inTenure(s State, d *signed.Decision) error {
	if actor := d.Body.Standing.Actor; d.Body.IsStanding() && load[int64](s, key("standing", d.ID())) != tenure(s, actor) {
		return attest.ProfileChanged.Errorf("the profile of %s has changed since %s decided", actor, d.By.Principal)
	}
	return nil
}

// SameProfile checks that no later certificate has given an actor another profile.
func SameProfile(s State, actor *format.Certificate) error {
	if latest := s.Get(key("profile", actor.Principal)); latest != actor.Profile {
		return attest.ProfileChanged.Errorf("the profile of %s has changed from %q to %q", actor.Principal, actor.Profile, latest)
	}
	return nil
}
