package format

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The predicate types whose content says whether a step succeeded.
const (
	LinkType       = "https://in-toto.io/attestation/link/v0.3"
	TestResultType = "https://in-toto.io/attestation/test-result/v0.1"
)

const legacyStatementType = "https://in-toto.io/Statement/v0.1"

// An Attestation is an in-toto statement with any predicate. Other tools write
// them too, so they are read as in-toto asks and not as strictly as ours.
type Attestation struct {
	Type          string         `json:"_type"`
	Predicate     jsontext.Value `json:"predicate,omitzero"`
	PredicateType string         `json:"predicateType"`
	Subject       []Resource     `json:"subject"`
}

// A Resource is a file, a folder or a commit. Only its digests identify it.
type Resource struct {
	Digest map[string]string `json:"digest"` // hex, by in-toto's name for the algorithm
	Name   string            `json:"name,omitempty"`
}

// A Link is the predicate of [LinkType]: one step of a pipeline.
type Link struct {
	Byproducts struct {
		ReturnValue int `json:"return-value"`
	} `json:"byproducts"`
	Command   []string   `json:"command"`
	Materials []Resource `json:"materials"`
	Name      string     `json:"name"`
}

// DecodeAttestation reads a payload as an in-toto Statement, v0.1 or v1.
func DecodeAttestation(c Carrier) (*Attestation, error) {
	p := c.carried()
	switch {
	case len(p.data) > MaxAttestation:
		return nil, OverLimit("an attestation", MaxAttestation, "bytes")
	case !isInToto(p.payloadType):
		return nil, fmt.Errorf("its payload type is %.80q, and not %s", p.payloadType, PayloadType)
	}
	var a Attestation
	if err := json.Unmarshal(p.data, &a); err != nil {
		return nil, err
	}
	switch {
	case a.Type != StatementType && a.Type != legacyStatementType:
		return nil, fmt.Errorf("its type is %.80q, and not an in-toto Statement v0.1 or v1", a.Type)
	case a.PredicateType == "" || len(a.Subject) == 0:
		return nil, errors.New("it needs a predicate type and a subject")
	case len(a.Subject) > MaxSubjects:
		return nil, OverLimit("an attestation", MaxSubjects, "subjects")
	}
	return &a, nil
}

// isInToto allows for the form "application/vnd.in-toto.<predicate>+json".
func isInToto(payloadType string) bool {
	return payloadType == PayloadType || strings.HasPrefix(payloadType, "application/vnd.in-toto.") && strings.HasSuffix(payloadType, "+json")
}

// Failure says how a step or a test run failed, or returns "" if its predicate
// does not say that it did. Other predicates are not looked into.
func (a *Attestation) Failure() string {
	var says struct {
		Byproducts map[string]any `json:"byproducts"`
		Result     any            `json:"result"`
	}
	if a.PredicateType != LinkType && a.PredicateType != TestResultType {
		return ""
	}
	if err := json.Unmarshal(a.Predicate, &says); err != nil {
		return "its predicate cannot be read"
	}
	if status, given := says.Byproducts["return-value"]; a.PredicateType == LinkType && given && status != 0.0 {
		return fmt.Sprintf("the step exited with status %.20s", fmt.Sprint(status))
	}
	if a.PredicateType == TestResultType && says.Result != "PASSED" && says.Result != "WARNED" {
		return fmt.Sprintf("the result of the tests is %.20s, and not PASSED or WARNED", fmt.Sprint(says.Result))
	}
	return ""
}

// HasResult reports whether its predicate says how a step or a test run ended.
func (a *Attestation) HasResult() bool {
	var says struct {
		Byproducts map[string]any `json:"byproducts"`
	}
	if a.PredicateType == LinkType && json.Unmarshal(a.Predicate, &says) == nil {
		return says.Byproducts["return-value"] != nil
	}
	return a.PredicateType == TestResultType
}

// digestLengths holds the algorithms that may identify a subject, with the
// number of hex digits that each gives. Any other is ignored.
var digestLengths = map[string][]int{
	"sha256": {64}, "sha384": {96}, "sha512": {128}, "dirHash": {64}, "symlink": {64}, "gitCommit": {40, 64}, "gitTree": {40, 64},
}

// DigestValue spells a digest as an action's field does: bare for git, and
// otherwise after its algorithm and a colon.
func DigestValue(algorithm, digits string) (string, bool) {
	digits = strings.ToLower(digits)
	if !IsHex(digits) || !slices.Contains(digestLengths[algorithm], len(digits)) {
		return "", false
	}
	if strings.HasPrefix(algorithm, "git") {
		return digits, true
	}
	return algorithm + ":" + digits, true
}

// DigestValues returns the [DigestValue] of each digest of the resources, once.
func DigestValues(resources []Resource) []string {
	values := map[string]bool{}
	for _, r := range resources {
		for algorithm, digits := range r.Digest {
			if value, ok := DigestValue(algorithm, digits); ok {
				values[value] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(values))
}
