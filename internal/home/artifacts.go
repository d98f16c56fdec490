package home

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/artifact"
	"github.com/countersign/countersign/verify"
)

// Artifacts are the files that a call publishes, as in countersign.Call.
type Artifacts struct {
	Paths    []string
	RestOf   string
	Progress func(path string, done, size int64)
}

// Bind adds the arguments that bind a call to its files: their digests, which
// are approved, and their places, which only tell the gateway where to look.
func (s *Session) Bind(ctx context.Context, tool string, arguments []byte, a Artifacts) ([]byte, error) {
	if len(a.Paths) == 0 && a.RestOf == "" {
		return arguments, nil
	}
	view, err := s.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	fields, takesSet := map[string]string{"sha256": format.ArtifactField}, false
	for _, b := range view.InForce() {
		if _, declared := b.Body.Tools[tool].Fields[format.ArtifactSHA512Field]; declared {
			fields["sha512"] = format.ArtifactSHA512Field
		}
		takesSet = takesSet || b.Body.Tools[tool].Files
	}
	var bound map[string]any
	switch reader := (artifact.Reader{Progress: a.Progress, Skip: []string{s.Home.Dir}}); {
	case len(a.Paths) == 0:
		return nil, attest.BadInput.Errorf("give the files of action %s again, with --artifact", a.RestOf)
	case takesSet:
		bound, err = s.bindSet(ctx, reader, a)
	case len(a.Paths) > 1 || a.RestOf != "":
		return nil, attest.BadInput.Errorf("%s publishes one file: for several, its target in the policy must use ${artifact_name}", tool)
	default:
		bound, err = bindFile(ctx, reader, a.Paths[0], fields)
	}
	if err != nil {
		return nil, err
	}
	var given map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &given); err != nil {
		return nil, attest.BadInput.Errorf("the arguments must be one JSON object: %v", err)
	}
	for name, value := range given {
		if bound[name] != nil {
			return nil, attest.BadInput.Errorf("the argument %s is given twice", name)
		}
		bound[name] = value
	}
	return json.Marshal(bound, json.Deterministic(true))
}

// bindFile takes the name of the field for each algorithm.
func bindFile(ctx context.Context, reader artifact.Reader, path string, fields map[string]string) (map[string]any, error) {
	digests, err := reader.Digests(ctx, path, slices.Collect(maps.Keys(fields))...)
	if err != nil {
		return nil, err
	}
	path, err = filepath.Abs(path)
	bound := map[string]any{"artifact_file": path}
	for algorithm, field := range fields {
		bound[field] = algorithm + ":" + digests[algorithm]
	}
	return bound, err
}

func (s *Session) bindSet(ctx context.Context, reader artifact.Reader, a Artifacts) (map[string]any, error) {
	files, folders, err := reader.Set(ctx, a.Paths...)
	if err == nil && a.RestOf != "" {
		files, err = s.restOf(ctx, a.RestOf, files)
	}
	if err != nil {
		return nil, err
	}
	list, err := format.ListFiles(files)
	return map[string]any{format.FilesField: list, artifact.FoldersArgument: folders}, err
}

// restOf returns the files that an action did not publish, all of which must be
// among those given. It only chooses: effect keys keep a file from being written twice.
func (s *Session) restOf(ctx context.Context, id string, given []format.File) (rest []format.File, _ error) {
	action, err := s.ActionID(ctx, id)
	if err != nil {
		return nil, err
	}
	status, err := s.Authority.Status(ctx, action)
	if err != nil {
		return nil, err
	}
	packet, err := s.Authority.Packet(ctx, action)
	if err != nil {
		return nil, err
	}
	report := verify.Packet(packet, verify.Options{Root: s.Home.Config.Root, Now: s.Now()})
	if report.Action == nil {
		return nil, report.Err()
	}
	for _, f := range report.Action.Files {
		inDoubt := f.Outcome == format.Unresolved || f.Outcome == format.Unobserved && f.Dispatch != format.Acknowledged
		if f.Outcome != format.Failed && (!inDoubt || status.State != api.Released) {
			continue
		}
		file := format.File{Name: f.Name, Size: f.Size, Digest: f.Digest}
		if !slices.Contains(given, file) {
			return nil, attest.ArtifactMismatch.Errorf("action %s did not publish %s, and that file is not among these, or has changed", action.Short(), f.Name)
		}
		rest = append(rest, file)
	}
	if len(rest) == 0 {
		return nil, attest.Conflict.Errorf("action %s left no file of a set that is known not to have landed: see `countersign show %[1]s`", action.Short())
	}
	return rest, nil
}
