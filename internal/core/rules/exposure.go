package rules

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// The Rule of Two within one stage is settled when a policy is compiled. What no
// policy can show is one actor in several work items at once, so that is kept here.

// An exposure is the tags of the tools that an actor has used in one visit of a
// work item to a stage.
type exposure struct {
	Visit attest.ID `json:"visit,omitempty"`
	Tags  []string  `json:"tags"`
}

// exposures are one actor's, by work item.
type exposures map[string]exposure

func exposuresKey(c *chain.Chain) string { return key("exposure", c.Action.By.Principal) }

// prune drops the work that has stopped or has left the stage.
func (all exposures) prune(s State) {
	maps.DeleteFunc(all, func(id string, e exposure) bool {
		w := WorkOf(s, id)
		return w.Open(id) != nil || w.Visit != e.Visit
	})
}

// combine reports whether the exposures and these tags have all three.
func (all exposures) combine(tags []string) bool {
	seen := map[string]bool{}
	for _, e := range append(slices.Collect(maps.Values(all)), exposure{Tags: tags}) {
		for _, tag := range e.Tags {
			seen[tag] = true
		}
	}
	return seen[format.TagUntrustedInput] && seen[format.TagSensitiveAccess] && seen[format.TagStateChange]
}

// checkRuleOfTwo refuses a call that would combine the three tags across work items. A
// binding with a combination of its own is exempt, since a person names that.
func checkRuleOfTwo(s State, c *chain.Chain) error {
	if len(c.Tool.Tags) == 0 || len(c.Binding.Body.Combination) > 0 {
		return nil
	}
	all, work := load[exposures](s, exposuresKey(c)), c.Action.Body.Work
	if !all.combine(c.Tool.Tags) {
		return nil // without looking up each work item
	}
	all.prune(s)
	if !all.combine(c.Tool.Tags) || (exposures{work: all[work]}).combine(c.Tool.Tags) {
		return nil
	}
	delete(all, work)
	return attest.CombinationUnnamed.Errorf("with what %s has used in the work %.200q, %s would break the Rule of Two: advance or stop that work, or use another actor",
		c.Action.By.Principal, slices.Sorted(maps.Keys(all)), c.Action.Body.Tool)
}

// noteExposure notes the tags of a call that has been admitted.
func noteExposure(s State, c *chain.Chain) {
	if len(c.Tool.Tags) == 0 {
		return
	}
	all, work := exposures{}, c.Action.Body.Work
	maps.Copy(all, load[exposures](s, exposuresKey(c)))
	e := all[work]
	if visit := WorkOf(s, work).Visit; e.Visit != visit {
		e = exposure{Visit: visit}
	}
	tags := slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Tags, c.Tool.Tags))))
	if len(tags) > len(e.Tags) {
		all.prune(s)
		all[work] = exposure{e.Visit, tags}
		store(s, exposuresKey(c), all)
	}
}
