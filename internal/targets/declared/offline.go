package declared

import "github.com/countersign/countersign/internal/targets"

// PlanOffline plans a call of an http or a command tool, which reads no target
// and so needs no gateway. It reports false for any other kind.
func PlanOffline(p *targets.Proposal) (arguments []byte, ok bool, err error) {
	switch p.Definition.Target.Kind {
	case KindHTTP:
		arguments, err = plan[request](p)
	case KindCommand:
		arguments, err = plan[invocation](p)
	default:
		return nil, false, nil
	}
	return arguments, true, err
}
