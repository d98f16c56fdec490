package declared

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/artifact"
)

// A staging holds what one write needs between Prepare and Close.
type staging struct {
	values   values
	dirs     []string // private
	artifact string   // the copy, if the write publishes one
}

func (s *staging) Close() {
	for _, dir := range s.dirs {
		_ = os.RemoveAll(dir) // what is left, a later sweep takes
	}
}

// stage checks a call's values, and copies its artifact to where the actor
// cannot change it. The bytes that were hashed are thus those that are sent.
func stage[S step](ctx context.Context, f targets.Folders, s *spec[S], call *gateway.Call) (*staging, error) {
	v, err := actual(call.Fields, call.EffectKey, call.Arguments)
	if err != nil {
		return nil, err
	}
	if err := s.try(v.with(artifactFile, "file")); err != nil || !s.publishes() {
		return &staging{values: v}, err
	}
	digest, path, err := artifactOf(call.Fields, call.Arguments)
	if err != nil {
		return nil, err
	}
	dir, err := targets.Scratch(f.Cache)
	if err != nil {
		return nil, err
	}
	private := filepath.Join(dir, baseName(path)) // programs go by the name's ending
	staged := &staging{v.with(artifactFile, private), []string{dir}, private}
	if err = find(ctx, f, []string{path}, baseName(path), digest, private); err == nil {
		err = checkSHA512(ctx, call.Fields, private)
	}
	if err != nil {
		staged.Close()
		return nil, err
	}
	return staged, nil
}

// checkSHA512 keeps an actor from pairing one file with another's evidence.
func checkSHA512(ctx context.Context, fields map[string]string, file string) error {
	want, declared := fields[format.ArtifactSHA512Field]
	if !declared {
		return nil
	}
	digests, err := artifact.Reader{}.Digests(ctx, file, "sha512")
	if err != nil {
		return attest.Unavailable.Errorf("cannot read the artifact's copy: %v", err)
	}
	if want != "sha512:"+digests["sha512"] {
		return attest.ArtifactMismatch.Errorf("the field %s is not the artifact's SHA-512: propose it with --artifact FILE", format.ArtifactSHA512Field)
	}
	return nil
}

func artifactOf(fields map[string]string, arguments []byte) (digest format.ID, path string, err error) {
	given, err := format.DeriveFields(map[string]format.Field{artifactFile: {From: "/" + artifactFile}}, arguments)
	path = given[artifactFile]
	if err != nil || !filepath.IsLocal(baseName(path)) {
		return "", "", attest.BadInput.Errorf("the tool publishes a file: propose it with --artifact FILE")
	}
	digest, err = format.ParseID(fields[format.ArtifactField])
	return digest, path, err
}

// baseName takes either separator, since the actor may be on another system.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// find copies the artifact from a listed folder: from one of the actor's paths
// if that is inside one, or else from a file of its own name.
func find(ctx context.Context, f targets.Folders, paths []string, own string, digest format.ID, to string) error {
	var mismatch error
	for _, folder := range f.Artifacts {
		var names []string
		for _, path := range paths {
			if inside, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(inside) && inside != own {
				names = append(names, inside)
			}
		}
		for _, name := range append(names, own) {
			got, err := spool(ctx, folder, name, to)
			switch {
			case errors.Is(err, errNoArtifact):
			case err != nil:
				return attest.Unavailable.Errorf("cannot copy the artifact: %v", err)
			case got == digest:
				return nil
			case mismatch == nil:
				mismatch = attest.ArtifactMismatch.Errorf("%.200q has the digest %s, and the action is for %s: restore that file, or propose this one", name, got.Short(), digest.Short())
			}
		}
	}
	return cmp.Or(mismatch, attest.TargetNotListed.Errorf("the file %.200q is in no folder that config.yaml lists under targets.artifacts", own))
}

var errNoArtifact = errors.New("no such artifact")

// spool copies a file, and returns the digest of what it wrote.
func spool(ctx context.Context, folder, name, to string) (format.ID, error) {
	root, err := os.OpenRoot(folder) // no symbolic link leads out of a root
	if err != nil {
		return "", errNoArtifact
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "", errNoArtifact
	}
	from, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer from.Close()
	defer context.AfterFunc(ctx, func() { from.Close() })()
	private, err := os.Create(to)
	if err != nil {
		return "", err
	}
	sum := newReply(0)
	_, err = io.Copy(io.MultiWriter(private, sum), from)
	return format.FromDigest(sum.hash.Sum(nil)), errors.Join(err, private.Close())
}
