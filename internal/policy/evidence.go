package policy

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// trustFiles lists the files that evidence names. They may lie in a policy's
// folder without being part of it.
func trustFiles(files []*file) (paths []string) {
	for _, f := range files {
		for _, d := range f.documents {
			for _, e := range d.Evidence {
				if e.Signer.TrustedRoot != "" {
					paths = append(paths, e.beside(e.Signer.TrustedRoot))
				}
			}
		}
	}
	return paths
}

// beside resolves a path from the file that declares e.
func (e *evidence) beside(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(e.at().File), path)
}

func (e *evidence) resolveSigner(fs *Findings) {
	var err error
	switch s := e.Signer; {
	case s == signer{}: // the decoder has said why, unless it is {}
		fs.fail(e.at("signer"), codeValue, "the evidence %s has no signer", e.ID).fix("Name who must sign it.")
	case s == signer{Principal: s.Principal}:
		e.signer = format.PrincipalSigner(s.Principal)
	case s == signer{PublicKey: s.PublicKey}:
		err = e.trustKey(e.beside(s.PublicKey))
	case s.Principal+s.PublicKey == "" && s.Issuer != "" && s.Identity != "" && s.TrustedRoot != "":
		e.trustIdentity(fs)
		err = e.trustRoot(e.beside(s.TrustedRoot))
	default:
		fs.fail(e.at("signer"), codeValue, "the signer of %s is incomplete, or of several kinds", e.ID).
			fix("Give principal, or public_key, or all of issuer, identity and trusted_root. Only the last kind has a source.")
	}
	if err != nil {
		fs.fail(e.at("signer"), codeFile, "the signer of %s: %v", e.ID, err).fix("Name the file by its path from this policy file.")
	}
}

func (e *evidence) trustIdentity(fs *Findings) {
	s := e.Signer
	want := cited.Identity{Issuer: s.Issuer, Name: s.Identity, Source: cited.Source{
		Repository: s.SourceRepository, RepositoryID: s.SourceRepositoryID, Ref: s.SourceRef, Commit: s.SourceCommit,
	}}
	e.signer = want.Signer()
	if err := want.Validate(); err != nil {
		fs.fail(e.at("signer"), codeValue, "the signer of %s: %v", e.ID, err).fix("Write it as `countersign bundle verify` shows it.")
	} else if want.Open() {
		fs.fail(e.at("signer"), codeValue, "the identity of %s leaves the source open: a workflow signs for any repository that calls it", e.ID).
			fix("Add source_repository, with the URL of the repository that is built, and its source_repository_id. `countersign bundle verify` shows both.")
	}
}

func (e *evidence) trustKey(path string) error {
	data, err := textfile.Read(path, format.MaxPolicy)
	if err != nil {
		return err
	}
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "PUBLIC KEY" {
		return errors.New(path + " is not a PEM public key")
	}
	if _, err := x509.ParsePKIXPublicKey(block.Bytes); err != nil {
		return err
	}
	e.signer = "key:" + string(format.Sum(block.Bytes))
	e.trust, err = format.NewObject(map[string]string{"publicKey": string(pem.EncodeToMemory(block))})
	return err
}

// trustRoot pins a trusted root byte for byte, as sha256sum would.
func (e *evidence) trustRoot(path string) error {
	text, err := textfile.Read(path, format.MaxPolicy)
	if err != nil {
		return err
	}
	if !jsontext.Value(text).IsValid() {
		return errors.New(path + " is not JSON")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	e.trust, err = format.NewObject(map[string]format.ID{"trustedRoot": format.Sum(data)})
	return err
}

func (e *evidence) requirement() format.Requirement {
	return format.Requirement{
		Field:         cmp.Or(e.Field, format.ArtifactField),
		Name:          e.ID,
		PredicateType: e.PredicateType,
		Signer:        e.signer,
		Trust:         e.trust,
	}
}
