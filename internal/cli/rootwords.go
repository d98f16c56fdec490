package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/internal/text/visible"
)

// describeStatements words what the root signs. In full, a binding is followed
// by all of its content, since any part may matter to whoever signs it.
func describeStatements(statements []*attest.Envelope, full bool) string {
	var b strings.Builder
	spans := map[*attest.Envelope]*ceremony.Span{}
	for _, span := range ceremony.Spans(statements) {
		spans[span.Statements[0]] = span
	}
	for _, e := range statements {
		var text, detail string
		switch p := format.PredicateOf(e).(type) {
		case *format.Root:
			var keys []string
			for _, k := range p.Keys {
				keys = append(keys, k.ID().Short())
			}
			text = fmt.Sprintf("version %d, %d of the keys %s; its fingerprint is %s", p.Version, p.Threshold, strings.Join(keys, ", "), e.ID())
		case *format.Certificate:
			if spans[e] == nil {
				continue // it is on the line of its span
			}
			text = describeSpan(spans[e])
		case *format.Binding:
			text = strings.Join(append([]string{fmt.Sprintf("%s version %s, %s: %s on %s (%s)",
				p.Name, p.Version, p.Enforcement, strings.Join(slices.Sorted(maps.Keys(p.Tools)), ", "), english.Count(p.Gate.Threshold, "approval"), p.Gate.Mode)}, match.Describe(p.Match)...), "; ")
			if p.IsRule() {
				text = fmt.Sprintf("the workload %s version %s %s", p.Name, p.Version, strings.Join(policy.DescribeRule(p.Workload), "; "))
			}
			if data, _ := format.Marshal(p); full { // it has been decoded, so it encodes
				detail = "    " + string(data) + "\n"
			}
		case *format.Change:
			text = strings.TrimSpace(fmt.Sprintf("%s %s %s %s", p.Op, p.Target, p.Reason, describeReach(p.Since, p.All)))
			if full {
				detail = describeRetaking(p)
			}
		}
		fmt.Fprintf(&b, "%-11s %s  %s\n%s", format.KindOf(e), e.ID().Short(), visible.Line(text), detail)
	}
	return b.String()
}

func describeSpan(s *ceremony.Span) string {
	text := fmt.Sprintf("%s as %s with key %s, from %s to %s", s.Principal, s.Role, s.Key.ID().Short(), s.NotBefore, s.Until)
	if len(s.Statements) > 1 {
		text += fmt.Sprintf(" in %d certificates", len(s.Statements))
	}
	return strings.TrimSuffix(text+"; "+describeTerms(s.Certificate), "; ")
}

// describeDrafts words a file's drafts for whoever signs them. Plain renewals are
// summed up first, so that all else stands in full just above the question.
func describeDrafts(file *attest.Set, drafts []*attest.Envelope) string {
	var lines strings.Builder
	renewals, keys := map[*attest.Envelope]bool{}, map[attest.ID]bool{}
	for _, span := range ceremony.Spans(drafts) {
		if !span.Renews(file) {
			continue
		}
		for _, e := range span.Statements {
			renewals[e] = true
		}
		keys[span.Key.ID()] = true
		// The terms are shown because the file's author chose the earlier certificate, which may have been revoked.
		line := fmt.Sprintf("%s as %s with key %s, until %s; %s", span.Principal, span.Role, span.Key.ID().Short(), span.Until, describeTerms(span.Certificate))
		fmt.Fprintf(&lines, "  %s\n", visible.Line(strings.TrimSuffix(line, "; ")))
	}
	rest := describeStatements(slices.DeleteFunc(slices.Clone(drafts), func(e *attest.Envelope) bool { return renewals[e] }), true)
	if len(renewals) == 0 {
		return rest
	}
	text := fmt.Sprintf("Renewals of %s, in %s, on terms that this root has signed before:\n%s", english.Count(len(keys), "key"), english.Count(len(renewals), "certificate"), &lines)
	if rest == "" {
		return text + "There is nothing else to sign.\n"
	}
	return text + "These are NOT renewals:\n" + rest
}
