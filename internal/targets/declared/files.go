package declared

import (
	"context"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/artifact"
)

// takesSet reports whether the write is made once for each file of a set.
func (s *spec[S]) takesSet() bool {
	return s.publishes() && (s.uses[format.FileNameField] || s.seen[format.FileNameField])
}

// A setWrite holds private copies of a set's files, and publishes each as it would a single one.
type setWrite struct {
	staging
	call      *gateway.Call
	arguments map[string]jsontext.Value
	target    gateway.Target // which reads artifacts from the copies alone
}

// prepareSet checks and copies every file. The driver is one that reads from the folders that it is given.
func prepareSet[S step](ctx context.Context, f targets.Folders, s *spec[S], call *gateway.Call, driver func(targets.Folders) gateway.Target) (gateway.Write, error) {
	w := &setWrite{call: call}
	var folders []string
	if err := json.Unmarshal(call.Arguments, &w.arguments); err != nil {
		return nil, err
	}
	if given := w.arguments[artifact.FoldersArgument]; given != nil && json.Unmarshal(given, &folders) != nil {
		return nil, attest.BadInput.Errorf("the argument %s must be a list of paths", artifact.FoldersArgument)
	}
	delete(w.arguments, format.FilesField)
	dir, err := targets.Scratch(f.Cache)
	if err != nil {
		return nil, err
	}
	w.dirs = []string{dir}
	for _, file := range call.Files {
		if err = w.add(ctx, f, folders, file, s.try); err != nil {
			w.Close()
			return nil, err
		}
	}
	f.Artifacts = w.dirs
	w.target = driver(f)
	first, err := w.prepare(ctx, 0) // which finds a host, a program or a secret that is not listed
	if err != nil {
		w.Close()
		return nil, err
	}
	first.Close()
	return w, nil
}

func (w *setWrite) copyOf(file gateway.File) string {
	return filepath.Join(w.dirs[0], filepath.FromSlash(file.Name))
}

func (w *setWrite) add(ctx context.Context, f targets.Folders, folders []string, file gateway.File, try func(values) error) error {
	arguments, err := json.Marshal(w.arguments)
	if err != nil {
		return err
	}
	v, err := actual(file.Fields, file.EffectKey, arguments)
	if err != nil {
		return err
	}
	if err := try(v.with(artifactFile, "file")); err != nil {
		return err
	}
	private := w.copyOf(file)
	if err := os.MkdirAll(filepath.Dir(private), 0o700); err != nil {
		return attest.Unavailable.Errorf("cannot copy the artifact: %v", err)
	}
	var paths []string
	for _, folder := range folders {
		paths = append(paths, filepath.Join(folder, filepath.FromSlash(file.Name)))
	}
	if err := find(ctx, f, paths, file.Name, file.Digest, private); err != nil {
		return err
	}
	if info, err := os.Stat(private); err != nil || info.Size() != file.Size {
		return attest.ArtifactMismatch.Errorf("%s does not have the %d bytes that the action says", file.Name, file.Size)
	}
	return checkSHA512(ctx, file.Fields, private)
}

func (w *setWrite) prepare(ctx context.Context, i int) (_ gateway.Write, err error) {
	file, one := w.call.Files[i], *w.call
	one.Files, one.Fields, one.EffectKey = nil, file.Fields, file.EffectKey
	if w.arguments[artifactFile], err = json.Marshal(w.copyOf(file)); err != nil {
		return nil, err
	}
	if one.Arguments, err = json.Marshal(w.arguments); err != nil {
		return nil, err
	}
	return w.target.Prepare(ctx, &one)
}

// SendFile implements [gateway.SetWrite].
func (w *setWrite) SendFile(ctx context.Context, i int) gateway.Result {
	write, err := w.prepare(ctx, i)
	if err != nil {
		return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.ReasonOf(err), Message: err.Error()}
	}
	defer write.Close()
	return write.Send(ctx)
}

// Send refuses, since only a gateway can keep account of a set.
func (*setWrite) Send(context.Context) gateway.Result {
	return gateway.Result{Dispatch: gateway.NotSent, Reason: attest.BadInput, Message: "a set is sent a file at a time"}
}
