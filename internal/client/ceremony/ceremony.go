// Package ceremony drafts what the root signs, and collects its signatures,
// which may be made on machines that are never online.
package ceremony

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

const day = 24 * time.Hour

// MaxLife is the cap that a new root puts on every certificate.
const MaxLife = 90 * day

// DefaultLife returns how long a certificate lasts if nobody says.
func DefaultLife(role format.Role) time.Duration {
	switch role {
	case format.RoleApprover:
		return 30 * day
	case format.RoleLog:
		return format.LogLife
	}
	return 7 * day
}

// A Ceremony is drafts that take effect together.
type Ceremony struct {
	*journal.Roster              // what is published
	Roots           *keys.Roots  // nil before the first is published
	Root            *format.Root // that will sign
	State           *api.Roster
	Sight           Sight
	Attended        bool // nothing renews certificates unasked

	rootID attest.ID
	drafts []*attest.Envelope
}

// New begins a ceremony on what an authority has published.
func New(pin attest.ID, state *api.Roster) (*Ceremony, error) {
	roots, err := keys.OpenRoots(pin, state.Statements)
	if err != nil {
		return nil, err
	}
	c := &Ceremony{Roster: journal.NewRoster(), Roots: roots, State: state, rootID: roots.Newest()}
	for e := range state.Statements.All() {
		c.Add(e)
	}
	c.Root = format.PredicateOf(c.Find(c.rootID)).(*format.Root)
	return c, nil
}

// Found begins the ceremony that makes a first root.
func Found(rootKeys []format.Key, threshold int, now time.Time, sight Sight) (*Ceremony, error) {
	root := &format.Root{Keys: rootKeys, Threshold: int64(threshold), Version: 1, Origin: "countersign/" + format.Nonce(), MaxLife: map[format.Role]int64{}}
	for _, role := range format.Roles {
		if role != format.RoleAssessor {
			root.MaxLife[role] = format.Seconds(MaxLife)
		}
	}
	c := &Ceremony{Roster: journal.NewRoster(), State: &api.Roster{Time: format.At(now)}, Sight: sight}
	return c, c.draftRoot(root)
}

// Fingerprint returns the id of the root that will sign.
func (c *Ceremony) Fingerprint() attest.ID { return c.rootID }

// Drafts returns what has been drafted so far.
func (c *Ceremony) Drafts() []*attest.Envelope { return c.drafts }

// Set returns the drafts, after the roots that are needed to check them.
func (c *Ceremony) Set() *attest.Set {
	set := c.RootSet()
	set.Add(c.drafts...)
	return set
}

func (c *Ceremony) draft(p format.Predicate) error {
	e, err := signed.Draft(p)
	if err == nil {
		c.drafts = append(c.drafts, e)
	}
	return err
}

func (c *Ceremony) draftRoot(root *format.Root) error {
	root.Ext = c.Sight.of(root.Keys...).And(format.CustodyProtected).Ext()
	if err := c.draft(root); err != nil {
		return err
	}
	c.Root, c.rootID = root, c.drafts[len(c.drafts)-1].ID()
	return nil
}

// Rotate drafts the root's next version. Only the newest root's certificates
// can sign a head, so it certifies the revocation keys again.
func (c *Ceremony) Rotate(rootKeys []format.Key, threshold int) error {
	if err := c.CheckClock(); err != nil {
		return err
	}
	next := *c.Root
	next.Keys, next.Threshold, next.Version, next.Previous, next.Journal = rootKeys, int64(threshold), next.Version+1, c.rootID, c.State.Tip
	if err := c.draftRoot(&next); err != nil {
		return err
	}
	for _, held := range c.Held() {
		// An actor's certificate is where a packet reads how the root's keys are kept.
		restated := held.Role == format.RoleActor && !Lapses(held) && c.Until(held.Key.ID()) != 0 && format.CustodyOf(held.Ext) != c.custody(held.Certificate)
		if held.Role != format.RoleRevocation && !restated {
			continue
		}
		now := c.State.Time.Std()
		if err := c.Cover(*held.Certificate, now, held.NotAfter.Std().Add(time.Second), max(lifeOf(held), DefaultLife(held.Role))); err != nil {
			return err
		}
	}
	return nil
}

// Held returns, for each key that is not revoked, the certificate that ends last.
// It leaves out the keys of jobs, which nobody looks after.
func (c *Ceremony) Held() []*signed.Certificate {
	var held []*signed.Certificate
	for _, key := range c.Keys() {
		if c.OfJob(key) != nil {
			continue
		}
		if all := c.standing(key); len(all) > 0 {
			slices.Reverse(all) // of equals, the last issued
			held = append(held, slices.MaxFunc(all, func(a, b *signed.Certificate) int { return cmp.Compare(a.NotAfter, b.NotAfter) }))
		}
	}
	return held
}

func (c *Ceremony) standing(key attest.ID) []*signed.Certificate {
	return slices.DeleteFunc(c.Certificates(c.Roots, key), func(cert *signed.Certificate) bool { return c.State.Fallen[cert.ID()] != nil })
}

// Cover drafts certificates, each with this life, from one time until at least
// another. Each overlaps the next by a third, so that what is signed near the
// end of one has time to be used. A life of zero is the role's default.
func (c *Ceremony) Cover(cert format.Certificate, from, until time.Time, life time.Duration) error {
	if c.OfJob(cert.Key.ID()) != nil {
		return attest.KeyReused.Errorf("the key %s is a job's, and ends with it: certify another", cert.Key.ID().Short())
	}
	life = cmp.Or(life, DefaultLife(cert.Role))
	if limit := c.Root.LifeOf(cert.Role); format.Seconds(life) > limit || life < time.Second {
		return attest.BadInput.Errorf("a certificate for the role %s lasts from a second to %d days", cert.Role, limit/format.Seconds(day))
	}
	const most = 400
	if until.Sub(from) > most*(life-life/3) {
		return format.OverLimit("the certificates of one key in one ceremony", most, "certificates")
	}
	cert.Root, cert.Ext = c.rootID, c.custody(&cert).Ext()
	for ; ; from = from.Add(life - life/3) {
		cert.NotBefore, cert.NotAfter = format.At(from), format.At(from.Add(life))
		for c.revoked(&cert) { // terms that are changed back within a second would repeat it
			cert.NotBefore, cert.NotAfter = cert.NotBefore-1, cert.NotAfter-1
		}
		if err := c.draft(&cert); err != nil || !from.Add(life).Before(until) {
			return err
		}
	}
}

func (c *Ceremony) revoked(cert *format.Certificate) bool {
	e, err := signed.Draft(cert)
	return err == nil && c.State.Fallen[e.ID()] != nil
}

// Renew drafts the certificates that carry a key on until a time.
func (c *Ceremony) Renew(held *signed.Certificate, until time.Time, life time.Duration) error {
	if held.Role == format.RoleLog && !journal.Ending(held.NotBefore, held.NotAfter, c.State.Time) {
		return nil
	}
	life = cmp.Or(life, max(lifeOf(held), DefaultLife(held.Role)))
	from := c.State.Time
	if !until.IsZero() {
		if !held.NotAfter.Std().Before(until) {
			return nil
		}
		from = max(from, held.NotAfter.Add(-life/3))
	}
	return c.Cover(*held.Certificate, from.Std(), until, life)
}

// Due returns the keys that are in the last third of their last certificate.
// One that was given less than its role's default life is meant to lapse.
func (c *Ceremony) Due() []*signed.Certificate {
	return slices.DeleteFunc(c.Held(), func(held *signed.Certificate) bool {
		return Lapses(held) || !journal.Ending(held.NotBefore, held.NotAfter, c.State.Time)
	})
}

// RenewedLives returns what [api.Concern] needs to pick the keys of [Ceremony.Due].
func RenewedLives() map[format.Role]int64 {
	lives := map[format.Role]int64{}
	for _, role := range format.Roles {
		lives[role] = format.Seconds(DefaultLife(role))
	}
	return lives
}

// Change drafts a change in the root's name.
func (c *Ceremony) Change(change format.Change) error {
	change.Root, change.Epoch, change.Nonce = c.rootID, c.State.Epoch, cmp.Or(change.Nonce, format.Nonce())
	return c.draft(&change)
}

// Published returns the bindings that stand.
func (c *Ceremony) Published() []*format.Binding {
	var all []*format.Binding
	for _, b := range c.Bindings(c.Roots, c.State) {
		all = append(all, b.Body)
	}
	return all
}

// Background returns the bindings in force if the drafts change any, so that
// whoever signs them offline can be shown the difference.
func (c *Ceremony) Background() (bindings []*attest.Envelope) {
	if !slices.ContainsFunc(c.drafts, func(e *attest.Envelope) bool {
		change, ok := format.PredicateOf(e).(*format.Change)
		return ok && change.Op == format.OpRetire || format.KindOf(e) == format.KindBinding
	}) {
		return nil
	}
	for _, b := range c.Policy(c.Roots, c.State) {
		bindings = append(bindings, b.Envelope)
	}
	return bindings
}

// Publish drafts bindings, each in place of the last of its name, and the
// retirement of others.
func (c *Ceremony) Publish(bindings []*format.Binding, retire []string, author string) error {
	if err := c.CheckClock(); err != nil {
		return err
	}
	for _, b := range bindings {
		next := *b
		next.Root, next.Replaces, next.Author = c.rootID, c.Last(b.Name), author
		if err := c.draft(&next); err != nil {
			return err
		}
	}
	for _, name := range retire {
		if err := c.Change(format.Change{Op: format.OpRetire, Target: c.Last(name)}); err != nil {
			return err
		}
	}
	return nil
}
