package sigstore

import (
	"cmp"

	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"

	"github.com/countersign/countersign/internal/core/cited"
)

const githubActions = "https://token.actions.githubusercontent.com"

func identityOf(c certificate.Summary) cited.Identity {
	source := cited.Source{
		Repository:   c.SourceRepositoryURI,
		RepositoryID: c.SourceRepositoryIdentifier,
		Ref:          cmp.Or(c.SourceRepositoryRef, c.GithubWorkflowRef),
		Commit:       cmp.Or(c.SourceRepositoryDigest, c.GithubWorkflowSHA),
	}
	// Older certificates have only the extensions that are GitHub's own.
	if source.Repository == "" && c.GithubWorkflowRepository != "" && c.Issuer == githubActions {
		source.Repository = "https://github.com/" + c.GithubWorkflowRepository
	}
	return cited.Identity{Issuer: c.Issuer, Name: c.SubjectAlternativeName, Source: source}
}

// Holder returns what the certificate in a bundle says, if it has one. It checks
// nothing, so it is only for a bundle that has been verified before.
func Holder(original []byte) (_ cited.Identity, ok bool) {
	b, err := (&Signed{Original: original}).bundle()
	if err != nil {
		return cited.Identity{}, false
	}
	content, err := b.VerificationContent()
	if err != nil || content.Certificate() == nil {
		return cited.Identity{}, false
	}
	summary, err := certificate.SummarizeCertificate(content.Certificate())
	return identityOf(summary), err == nil
}
