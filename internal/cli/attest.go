package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/verify"
)

// attestOptions are what `attest` and `attest run` share.
type attestOptions struct {
	who                  *home.Who
	output, commit, repo string
	exclude              []string
	dirHash              bool
}

func attestFlags(c *cobra.Command, o *attestOptions) {
	o.who = whoFlags(c, format.RoleActor)
	f := c.Flags()
	f.StringVarP(&o.output, "output", "o", "-", "the `file` to write")
	f.StringVar(&o.commit, "commit", "", "a git `revision` that it is about")
	f.StringVar(&o.repo, "repo", ".", "the `folder` of that revision's repository")
	f.StringArrayVar(&o.exclude, "exclude", nil, "a gitignore `pattern` for files to leave out of folders")
	f.BoolVar(&o.dirHash, "dir-hash", false, "give each folder one digest, in place of one for each of its files")
}

var predicateTypes = map[string]string{
	"slsa":        "https://slsa.dev/provenance/v1",
	"spdx":        "https://spdx.dev/Document",
	"cyclonedx":   "https://cyclonedx.org/bom",
	"test-result": format.TestResultType,
	"link":        format.LinkType,
}

func typeFlag(c *cobra.Command, to *string, usage string) {
	names := strings.Join(slices.Sorted(maps.Keys(predicateTypes)), ", ")
	c.Flags().Var(shell.Parsed(to, "type", func(text string) (string, error) {
		text = cmp.Or(predicateTypes[text], text)
		if u, err := url.Parse(text); err != nil || u.Scheme == "" {
			return "", fmt.Errorf("want a URI, or one of %s", names)
		}
		return text, nil
	}), "type", usage+": a URI, or one of "+names)
}

func (a *app) attestCommand() *cobra.Command {
	var o attestOptions
	var statement format.Attestation
	var predicate string
	var digests []string
	c := shell.Command("attest [FILE|FOLDER]…", "Sign a statement about files, an image or a commit, and submit it as evidence",
		`countersign attest dist/app.tgz --type slsa --predicate provenance.json --as ci -o app.provenance.intoto.jsonl
countersign attest --commit HEAD --type test-result --predicate results.json --as ci -o tests.intoto.jsonl`,
		0, -1, func(paths []string) error {
			named, err := subjectsByDigest(digests)
			if err != nil {
				return err
			}
			s, err := a.attester(o, append(paths, predicate))
			if err != nil {
				return err
			}
			if statement.Predicate, err = a.readPredicate(predicate); err != nil {
				return err
			}
			if statement.Subject, err = a.resources(o, paths); err != nil {
				return err
			}
			statement.Subject = append(statement.Subject, named...)
			return a.attest(s, &statement, o.output)
		})
	attestFlags(c, &o)
	typeFlag(c, &statement.PredicateType, "what kind of statement it is")
	_ = c.MarkFlagRequired("type") // it fails only for a flag that does not exist
	c.Flags().StringVar(&predicate, "predicate", "", "a JSON `file` of what it says, such as provenance or an SBOM")
	c.Flags().StringArrayVar(&digests, "digest", nil, "a subject that has no file, such as an image, as `NAME@sha256:HEX`")
	c.AddCommand(a.attestRunCommand(), a.attestSubmitCommand(), a.attestVerifyCommand())
	return c
}

// attester finds the key, and any fault, before the slow work starts.
func (a *app) attester(o attestOptions, inputs []string) (*home.Session, error) {
	if slices.ContainsFunc(inputs, func(path string) bool { return sameFile(path, o.output) }) {
		return nil, attest.BadInput.Errorf("%s is an input: the attestation needs a file of its own", o.output)
	}
	if err := a.Writable(o.output); err != nil {
		return nil, err
	}
	return a.session(o.who)
}

func (a *app) readPredicate(path string) (jsontext.Value, error) {
	if path == "" {
		return jsontext.Value("{}"), nil
	}
	data, err := a.Read(path, format.MaxAttestation)
	if err != nil {
		return nil, err
	}
	predicate := jsontext.Value(data)
	if err := predicate.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, attest.BadInput.Errorf("%s is not JSON: %v", path, err)
	}
	if predicate.Kind() != '{' {
		return nil, attest.BadInput.Errorf("%s must hold a JSON object", path)
	}
	return predicate, nil
}

// resources digests the paths, and then the commit if there is one.
func (a *app) resources(o attestOptions, paths []string) (all []format.Resource, err error) {
	reader := a.Artifacts()
	reader.Exclude, reader.Skip = o.exclude, []string{a.homePath(), o.output}
	if o.dirHash {
		all, err = reader.Folders(a.ctx, paths...)
	} else {
		all, err = reader.Files(a.ctx, paths...)
	}
	if err != nil || o.commit == "" {
		return all, err
	}
	commit, err := commitOf(a.ctx, o.repo, o.commit)
	return append(all, commit), err
}

func (a *app) attest(s *home.Session, statement *format.Attestation, output string) error {
	e, file, err := s.Attest(a.ctx, s.Key, statement)
	if err != nil {
		return err
	}
	if err := a.Write(output, file.Bytes()); err != nil {
		return err
	}
	a.Say("Signed as %s, and logged:\n%s", s.Key.Principal, strings.TrimSuffix(indent(table(subjectRows(statement.Subject)), "  "), "\n"))
	if failure := statement.Failure(); failure != "" {
		a.Say("It opens no gate: %s.", failure)
	}
	if output == "-" {
		return nil
	}
	return a.Result(map[string]any{"id": e.ID(), "attestation": output, "predicateType": statement.PredicateType, "subjects": statement.Subject}, string(e.ID()))
}

func (a *app) attestSubmitCommand() *cobra.Command {
	var trustedRoot string
	c := shell.Command("submit FILE…", "Submit attestations from cosign, GitHub or npm as evidence",
		"countersign attest submit app.sigstore.json --trusted-root trusted_root.json", 1, -1, func(paths []string) error {
			return a.submitEvidence(paths, trustedRoot)
		})
	c.Flags().StringVar(&trustedRoot, "trusted-root", "", "the Sigstore trusted root `file` that the policy names, needed once")
	return c
}

// takenEvidence is evidence with what its Sigstore certificate says, if it has one.
type takenEvidence struct {
	format.Evidence
	Identity cited.Identity `json:"identity,omitzero"`
}

// submitEvidence succeeds if each file holds something that a binding asks for.
func (a *app) submitEvidence(paths []string, trustedRoot string) error {
	s, err := a.session(nil)
	if err != nil {
		return err
	}
	root, err := readExactly(trustedRoot, format.MaxPolicy)
	if err != nil {
		return err
	}
	var taken []takenEvidence
	for _, path := range paths {
		all, err := a.readSigned(path)
		if err != nil {
			return err
		}
		before := len(taken)
		var faults []error
		for _, one := range all {
			intake, err := s.Authority.Attest(a.ctx, &api.Attestation{Original: one.Original, TrustedRoot: root})
			switch {
			case attest.ReasonOf(err) == attest.Unavailable:
				return err
			case err != nil:
				faults = append(faults, fmt.Errorf("%s: %w", path, err))
			case len(intake.Evidence) == 0:
				faults = append(faults, attest.StepFailed.Errorf("%s records a failure, which opens no gate", path))
			default:
				identities := evidence.Identities(intake.Evidence, func(attest.ID) []byte { return one.Original })
				for _, e := range intake.Evidence {
					taken = append(taken, takenEvidence{e, identities[e.Digest]})
				}
			}
		}
		if len(taken) == before {
			err, faults = faults[0], faults[1:]
		}
		for _, fault := range faults {
			a.Say("Not taken: %v", fault)
		}
		if err != nil {
			return err
		}
	}
	var rows [][]string
	for _, e := range taken {
		rows = append(rows, []string{e.Subject, e.PredicateType, cmp.Or(e.Identity.String(), e.Signer)})
	}
	return a.Result(taken, table(rows))
}

func (a *app) attestVerifyCommand() *cobra.Command {
	var want verify.Expected
	o := offline.VerifyOptions{
		Check: func(file *attest.Set, o verify.Options) *verify.Report { return verify.Attestation(file, want, o) },
		Story: attestationStory,
	}
	c := shell.Command("verify FILE…", "Check what attest wrote, offline, against a pinned fingerprint",
		"countersign attest verify app.provenance.intoto.jsonl --artifact app.tgz --signer ci --type slsa --root sha256:9d1c…",
		1, -1, func(files []string) error { return a.offline().Verify(files, o) })
	o.Flags(c, "a `file` that it must be about")
	digestFlag(c, &want.Subject)
	typeFlag(c, &want.PredicateType, "the kind of statement that it must be")
	c.Flags().StringVar(&want.Signer, "signer", "", "the `name` of the actor who must have signed it")
	return c
}

func attestationStory(s *verify.Attested) [][]string {
	subjects := make([]format.Resource, len(s.Subjects))
	for i, subject := range s.Subjects {
		subjects[i] = format.Resource{Name: subject.Name, Digest: subject.Digest}
	}
	return slices.Concat([][]string{
		{"attestation", fmt.Sprintf("%s (%s)", s.PredicateType, s.ID.Short())},
		{"signed by", fmt.Sprintf("%s, and logged at %s", s.Signer, s.LoggedAt.Format(time.RFC3339))},
	}, report.JobRows(s.Job), subjectRows(subjects))
}
