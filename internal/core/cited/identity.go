package cited

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"github.com/countersign/countersign/attest"
)

// A Source is the code that a workflow ran for. A shared workflow signs under
// its own name for every repository that calls it, and only this tells them apart.
type Source struct {
	Repository string `json:"repository,omitempty"` // its URL
	// RepositoryID survives a renaming, and does not pass to whoever takes the name next.
	RepositoryID string `json:"repositoryId,omitempty"`
	Ref          string `json:"ref,omitempty"`
	Commit       string `json:"commit,omitempty"`
}

// String words s for people.
func (s Source) String() string {
	text := cmp.Or(s.Repository, "an unnamed repository")
	if s.RepositoryID != "" {
		text += " (id " + s.RepositoryID + ")"
	}
	if s.Ref != "" {
		text += ", " + s.Ref
	}
	if s.Commit != "" {
		text += ", commit " + s.Commit
	}
	return text
}

// An Identity is what a Sigstore certificate says of its holder, or what it must
// say. In the second case an empty part of Source is left free, and Name and
// Source.Ref may end in a * that stands for the rest of a branch's or tag's name.
type Identity struct {
	Issuer string `json:"issuer"`
	Name   string `json:"name"`
	Source Source `json:"source,omitzero"`
}

// String words what a certificate says, for people.
func (id Identity) String() string {
	if id.Source == (Source{}) {
		return id.Name
	}
	return id.Name + ", run for " + id.Source.String()
}

// A part is one thing that can be pinned of a source.
type part struct {
	key   string // in a signer's text, and after source_ in a policy
	value *string
	form  *regexp.Regexp
	want  string
}

var (
	repositoryForm = regexp.MustCompile(`^https://[^/*]+(/[^/*]+)+$`)
	idForm         = regexp.MustCompile(`^[^*]+$`)
	refForm        = regexp.MustCompile(`^refs/[^*]+$|^refs/(heads|tags)/[^*]*\*$`)
	commitForm     = regexp.MustCompile(`^[0-9a-f]{40}$|^[0-9a-f]{64}$`)
	workflowForm   = regexp.MustCompile(`^https://[^/@]+/[^@]+@`)
	// A pull request's ref, or a bare commit, may hold the workflow of any fork.
	patternForm = regexp.MustCompile(`^https://[^/@*]+/[^@*]+@refs/(heads|tags)/[^*]*\*$`)
)

func (s *Source) parts() []part {
	return []part{
		{"repository", &s.Repository, repositoryForm, "a whole URL, such as https://github.com/acme/app"},
		{"repository_id", &s.RepositoryID, idForm, "one id"},
		{"ref", &s.Ref, refForm, "a whole ref such as refs/heads/main, or a pattern of branches or tags such as refs/tags/v*"},
		{"commit", &s.Commit, commitForm, "a whole commit id in lower case"},
	}
}

// Validate refuses what no certificate could say, and a pattern that would
// admit another repository's workflow, or another workflow.
func (id Identity) Validate() error {
	if id.Issuer == "" || id.Name == "" {
		return attest.BadInput.Errorf("a signer needs both an identity and an issuer")
	}
	if strings.ContainsFunc(id.Issuer+id.Name, unicode.IsSpace) {
		return attest.BadInput.Errorf("an identity and its issuer cannot hold white space")
	}
	if strings.Contains(id.Name, "*") && !patternForm.MatchString(id.Name) {
		return attest.BadInput.Errorf("the identity %q has a * out of place: name the workflow in full, and end with a pattern of branches or tags such as @refs/tags/v*", id.Name)
	}
	for _, p := range id.Source.parts() {
		if v := *p.value; v != "" && (!p.form.MatchString(v) || strings.ContainsFunc(v, unicode.IsSpace)) {
			return attest.BadInput.Errorf("the source's %s must be %s, and is %q", p.key, p.want, v)
		}
	}
	return nil
}

// Open reports whether id is a workflow that any repository could have called.
func (id Identity) Open() bool {
	return workflowForm.MatchString(id.Name) && id.Source.Repository == "" && id.Source.RepositoryID == ""
}

// Admits checks what a certificate says against id, which must be valid.
func (id Identity) Admits(got Identity) error {
	if got.Issuer != id.Issuer {
		return attest.SignerMismatch.Errorf("its signer's issuer is %q, and not %s", got.Issuer, id.Issuer)
	}
	if !matches(id.Name, got.Name) {
		return attest.SignerMismatch.Errorf("it is signed by %q, and not by %s", got.Name, id.Name)
	}
	found := got.Source.parts()
	for i, p := range id.Source.parts() {
		switch pinned, said := *p.value, *found[i].value; {
		case pinned == "":
		case said == "":
			return attest.SignerMismatch.Errorf("its certificate does not give the source's %s, which must be %s", p.key, pinned)
		case !matches(pinned, said):
			return attest.SignerMismatch.Errorf("its source's %s is %q, and not %s", p.key, said, pinned)
		}
	}
	return nil
}

func matches(pattern, text string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	rest, ok := strings.CutPrefix(text, prefix)
	// If a second ref follows, all before it is the path of some other workflow.
	return ok && (rest == "" || wild && !strings.Contains(rest, "@refs/"))
}

// SigstorePrefix begins the text of a signer that is an [Identity].
const SigstorePrefix = "sigstore:"

// Signer spells id as a requirement's signer. Evidence is filed, and failures
// are counted, under this text, so the pins in it keep sources apart.
func (id Identity) Signer() string {
	text := SigstorePrefix + id.Issuer + " " + id.Name
	for _, p := range id.Source.parts() {
		if *p.value != "" {
			text += " " + p.key + "=" + *p.value
		}
	}
	return text
}

// ParseIdentity undoes [Identity.Signer].
func ParseIdentity(signer string) (id Identity, _ error) {
	var rest string
	id.Issuer, rest, _ = strings.Cut(strings.TrimPrefix(signer, SigstorePrefix), " ")
	id.Name, rest, _ = strings.Cut(rest, " ")
	for _, p := range id.Source.parts() {
		if pinned, ok := strings.CutPrefix(rest, p.key+"="); ok {
			*p.value, rest, _ = strings.Cut(pinned, " ")
		}
	}
	if id.Signer() != signer {
		return Identity{}, attest.Unsupported.Errorf("this release cannot check the signer %s", signer)
	}
	// The root may have signed this when a * matched nothing, and it must not come to admit every caller.
	if id.Open() && strings.HasSuffix(id.Name, "*") {
		return Identity{}, attest.SignerMismatch.Errorf("the identity %s is a pattern, and counts only with a source_repository", id.Name)
	}
	return id, nil
}
