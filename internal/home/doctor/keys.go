package doctor

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// keys checks every key's expiry, and returns the roles that this home can act in.
func (e *exam) keys(c *ceremony.Ceremony) map[format.Role]bool {
	roles, ending := map[format.Role]bool{}, map[attest.ID]bool{}
	for _, cert := range c.Ending() {
		ending[cert.Key.ID()] = true
	}
	own := slices.DeleteFunc(c.Running(), func(job *signed.Certificate) bool { return !e.Holds(job.Key.ID()) })
	all := append(c.Held(), own...)
	for _, held := range all {
		id := held.Key.ID()
		here := e.Holds(id)
		_, err := c.Current(c.Roots, c.State, id, c.State.Time)
		if here && held.Principal != api.Doctrine {
			roles[held.Role] = true
		}
		name := "the key " + id.Short() + " of " + held.Principal
		switch {
		case err != nil && here:
			e.report("keys", name, "", err)
		case err != nil && (ending[id] || c.State.Time < held.NotAfter):
			e.note("keys", Warn, "%s: %v", name, err)
		case ending[id]:
			e.note("keys", Warn, "%s is certified only until %s: run `countersign key renew` where the root is", name, held.NotAfter)
		case here:
			e.note("keys", OK, "%s is certified until %s", name, held.NotAfter)
		}
	}
	for _, k := range e.All() {
		isKey := func(key format.Key) bool { return key.ID() == k.KeyID() }
		switch {
		case slices.ContainsFunc(c.Root.Keys, isKey) || slices.ContainsFunc(all, func(h *signed.Certificate) bool { return isKey(h.Key) }):
		case c.OfJob(k.KeyID()) != nil:
			e.note("keys", Warn, "%s is the key of a job whose certificate has ended: delete this home", k.Path)
		default:
			e.note("keys", Warn, "%s is revoked, replaced or not yet certified: delete it, or have it certified", k.Path)
		}
	}
	for _, role := range []format.Role{format.RoleIssuer, format.RoleAttestor, format.RoleRevocation} {
		if len(c.Holders(c.Roots, c.State, role, c.State.Time)) == 0 {
			e.report("keys", "the role "+string(role), "", attest.CertificateExpired.Errorf("no current key has it, so nothing can run: see `countersign key renew` and `key new`"))
		}
	}
	return roles
}

// parties names, for each role, the side that should hold it and no other.
var parties = map[format.Role]string{
	format.RoleActor: "actor", format.RoleApprover: "approver", format.RoleGateway: "gateway", format.RoleProbe: "probe", format.RoleAssessor: "assessor",
	format.RoleIssuer: "authority", format.RoleAttestor: "authority", format.RoleRevocation: "authority", format.RoleLog: "authority",
}

func (e *exam) sharing(c *ceremony.Ceremony, roles map[format.Role]bool) {
	here := map[string]bool{}
	for role := range roles {
		here[parties[role]] = true
	}
	if slices.ContainsFunc(c.Root.Keys, func(k format.Key) bool { return e.Holds(k.ID()) }) {
		here["root"] = true
	}
	if !e.Joined() {
		here["authority"] = true
	}
	if exposed := e.Exposed(c); len(exposed) > 0 && len(here) > 1 {
		e.note("roles", Warn, "%s has no passphrase, so evidence says shared custody and no agent is served: run `countersign key protect`", exposed[0].Path)
	}
	if names := strings.Join(slices.Sorted(maps.Keys(here)), ", "); len(here) > 1 {
		e.note("roles", Warn, "these share this home, and whoever can read it holds them all, but for keys under a passphrase or that a KMS denies them: %s", names)
	} else {
		e.note("roles", OK, "this home is for one role: %s", cmp.Or(names, "none yet"))
	}
	if !here["gateway"] && !here["probe"] && slices.ContainsFunc(secrets(reflect.ValueOf(e.Config.Targets)), func(s targets.Secret) bool { return !s.IsZero() }) {
		e.note("roles", Warn, "this home has a target's credential, and is neither a gateway nor a probe: remove it from config.yaml")
	}
}
