package declared

import "github.com/countersign/countersign/internal/targets"

// Hosts are the [targets.Section] for request templates.
type Hosts []Host

// Kind implements [targets.Section].
func (Hosts) Kind() targets.Kind {
	return targets.Kind{Name: KindHTTP, Define: DefineHTTP, Needs: needs[request], PlanOffline: plan[request], TakesSecrets: true}
}

// Open implements [targets.Section].
func (h Hosts) Open(f targets.Folders) (targets.Driver, error) { return NewHTTP(h, f) }

// Programs are the [targets.Section] for argv templates.
type Programs []Program

// Kind implements [targets.Section].
func (Programs) Kind() targets.Kind {
	return targets.Kind{Name: KindCommand, Define: DefineCommand, Needs: needs[invocation], PlanOffline: plan[invocation]}
}

// Open implements [targets.Section].
func (p Programs) Open(f targets.Folders) (targets.Driver, error) {
	return &Command{Programs: p, Folders: f}, nil
}
