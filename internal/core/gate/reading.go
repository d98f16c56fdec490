package gate

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// This file says who may read what. The authority and the gateway's service both ask it.

// ReadsAll reports whether a certificate's holder is entitled to the whole log:
// the root, an assessor, the authority's own roles, or an approver of every scope.
func ReadsAll(c *format.Certificate) bool {
	switch c.Role {
	case format.RoleRoot, format.RoleAssessor, format.RoleIssuer, format.RoleAttestor, format.RoleRevocation:
		return true
	}
	return c.Role == format.RoleApprover && slices.Contains(c.Owners, EveryOwner)
}

// ReadsBinding reports whether a certificate's holder has a part in a binding.
func ReadsBinding(c *format.Certificate, b *format.Binding) bool {
	for name, t := range b.Tools {
		if c.Role == format.RoleActor && slices.Contains(t.Profiles, c.Profile) || oversees(c, b, name) {
			return true
		}
	}
	return ReadsAll(c)
}

// ReadsAction reports whether a certificate's holder may see an actor's call of
// a tool under some bindings, with its fields and decisions.
func ReadsAction(c *format.Certificate, actor, tool string, bindings []*format.Binding) bool {
	if c.Role == format.RoleActor {
		return c.Principal == actor
	}
	return ReadsAll(c) || slices.ContainsFunc(bindings, func(b *format.Binding) bool { return oversees(c, b, tool) })
}

// oversees reports whether c's holder decides on, advises on, makes or observes a tool's calls under b.
func oversees(c *format.Certificate, b *format.Binding, tool string) bool {
	switch c.Role {
	case format.RoleApprover:
		return DecidesFor(b, c) == nil || slices.ContainsFunc(b.Gate.Advisory, func(a format.Advisor) bool { return slices.Contains(c.Owners, a.Owner) })
	case format.RoleGateway:
		return b.Tools[tool].Gateway == c.Principal
	case format.RoleProbe:
		return b.Tools[tool].Probe == c.Principal
	}
	return false
}
