package authority

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// subjects returns the digests that evidence must name to meet a requirement.
func (h *hearing) subjects(r format.Requirement) (wanted []format.Evidence) {
	e := format.Evidence{PredicateType: r.PredicateType, Signer: r.Signer, Subject: h.action.Body.Fields[r.Field]}
	if !gate.OfEachFile(h.tool(), r) {
		return []format.Evidence{e}
	}
	for _, f := range h.files() {
		e.Subject = string(f.Digest)
		wanted = append(wanted, e)
	}
	return wanted
}

// files returns nothing for a set that cannot be read, which nothing admits.
func (h *hearing) files() []format.File {
	files, _ := gate.Files(h.tool(), h.action.Body)
	return files
}

// attestations returns the evidence that stands for a requirement.
func (h *hearing) attestations(r format.Requirement) []format.Evidence {
	if !gate.OfEachFile(h.tool(), r) {
		return filter(h.Evidence(r, h.action.Body.Fields[r.Field]), h.witnessStands)
	}
	cover, err := h.cover(r)
	if h.uncovered == nil {
		h.uncovered = err
	}
	return cover
}

// cover returns attestations that between them name every file of the set. For
// each file it takes the one that names most, since a grant can cite only so many.
func (h *hearing) cover(r format.Requirement) ([]format.Evidence, error) {
	files, subject := h.files(), gate.SetSubject(h.action.Body)
	about, reach := make([][]format.Evidence, len(files)), map[attest.ID]int{}
	for i, f := range files {
		if about[i] = filter(h.Evidence(r, string(f.Digest)), h.witnessStands); len(about[i]) == 0 {
			return nil, attest.EvidenceMissing.Errorf("the evidence %s is missing: a %s attestation about the file %s (%s), signed by %s", r.Name, r.PredicateType, f.Name, f.Digest, r.Signer)
		}
		for _, e := range about[i] {
			reach[e.Digest]++
		}
	}
	chosen := map[attest.ID]format.Evidence{}
	for _, all := range about {
		e := slices.MaxFunc(all, func(x, y format.Evidence) int { return reach[x.Digest] - reach[y.Digest] })
		e.Subject = subject
		chosen[e.Digest] = e
	}
	if len(h.evidence)+len(chosen) >= format.MaxStatements {
		return nil, attest.EvidenceMissing.Errorf("the evidence %s is spread over %d attestations, and a grant cites at most %d statements: attest the files together", r.Name, len(chosen), format.MaxStatements)
	}
	var cover []format.Evidence
	for _, digest := range slices.Sorted(maps.Keys(chosen)) {
		cover = append(cover, chosen[digest])
	}
	return cover, nil
}

// gatherEvidence finds the attestations about the fields that the binding names.
func (h *hearing) gatherEvidence() {
	a, b := h.action, h.binding.Body
	for _, r := range b.Evidence {
		if err := rules.Uncontradicted(h, h.subjects(r)...); err != nil {
			h.failures = append(h.failures, err)
			continue
		}
		h.evidence = append(h.evidence, h.attestations(r)...)
		if _, err := gate.Evidence(&format.Binding{Evidence: []format.Requirement{r}, Tools: b.Tools}, a.By.Certificate, a.Body, h.evidence); err == nil {
			h.met = append(h.met, r.Name)
		}
	}
}
