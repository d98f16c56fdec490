package git

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/textfile"
)

const (
	rememberedTips = 16
	packsBeforeGC  = 50
)

// reading returns the command for a verb that reads the remote.
func (w *workspace) reading(ctx context.Context, verb []string, refs []string) *exec.Cmd {
	if isLocal(w.repo) {
		// A probe's account should not own the repository, and upload-pack runs nothing of the owner's.
		verb = append(verb, "--upload-pack=git -c 'safe.directory=*' upload-pack")
	}
	return w.command(ctx, slices.Concat(verb, []string{"--", w.repo}, refs)...)
}

func (w *workspace) unreachable(err error) error {
	if strings.Contains(err.Error(), "terminal prompts disabled") {
		return attest.Unavailable.Errorf("%s asks for a credential: give it a valid token under targets in config.yaml", w.repo)
	}
	return attest.Unavailable.Errorf("cannot read %s: %v", w.repo, err)
}

// list returns the commit at each of the remote's refs, in their order.
func (w *workspace) list(ctx context.Context, refs ...string) ([]string, error) {
	out, err := w.output(w.reading(ctx, []string{"ls-remote"}, refs))
	if err != nil {
		return nil, w.unreachable(err)
	}
	tips := make([]string, len(refs))
	for i, ref := range refs {
		for line := range strings.SplitSeq(out, "\n") {
			if id, ok := strings.CutSuffix(line, "\t"+ref); ok && objectID.MatchString(id) {
				tips[i] = id
			}
		}
		if tips[i] == "" {
			return nil, UnknownBranch.Errorf("%s has no branch %q", w.repo, strings.TrimPrefix(ref, heads))
		}
	}
	return tips, nil
}

// fetch is list, and brings the commits' history into the store.
func (w *workspace) fetch(ctx context.Context, refs ...string) ([]string, error) {
	tips, err := w.list(ctx, refs...)
	if err != nil {
		return nil, err
	}
	if len(tips[0]) == 64 {
		if err := w.setFormat("sha256"); err != nil {
			return nil, err
		}
	}
	known := w.knownTips()
	if !slices.ContainsFunc(tips, func(id string) bool { return !slices.Contains(known, id) }) {
		return tips, nil
	}
	// As refs, the known commits tell the remote what it need not send.
	var packed strings.Builder
	for _, id := range known {
		fmt.Fprintf(&packed, "%s refs/known/%[1]s\n", id)
	}
	if err := w.write("packed-refs", packed.String()); err != nil {
		return nil, err
	}
	var specs, names []string
	for i, ref := range refs {
		names = append(names, fmt.Sprint("refs/fetched/", i))
		specs = append(specs, ref+":"+names[i])
	}
	if err := w.onStore(w.reading(ctx, []string{"fetch", "--quiet", "--no-tags", "--update-shallow"}, specs)); err != nil {
		return nil, w.unreachable(err)
	}
	out, err := w.git(ctx, append([]string{"rev-parse"}, names...)...)
	if err != nil {
		return nil, w.broken(err)
	}
	tips = strings.Fields(out) // a ref may have moved since it was listed
	w.remember(append(slices.Clone(tips), known...))
	w.tidy(ctx)
	return tips, nil
}

// onStore runs cmd so that the objects that it writes are shared.
func (w *workspace) onStore(cmd *exec.Cmd) error {
	cmd.Env = append(cmd.Env, "GIT_OBJECT_DIRECTORY="+w.store)
	_, err := w.output(cmd)
	return err
}

// knownTips returns commits whose whole history is in the store.
func (w *workspace) knownTips() []string {
	data, _ := os.ReadFile(filepath.Join(w.store, "tips.v1"))
	return slices.DeleteFunc(strings.Fields(string(data)), func(id string) bool { return !objectID.MatchString(id) })
}

// remember records known tips, newest first. To lose them, to an error or to
// another process, costs only a longer fetch.
func (w *workspace) remember(tips []string) {
	if _, err := os.Stat(filepath.Join(w.dir, "shallow")); err == nil {
		return
	}
	var kept []string
	for _, id := range tips {
		if len(kept) < rememberedTips && !slices.Contains(kept, id) {
			kept = append(kept, id)
		}
	}
	_ = textfile.Swap(filepath.Join(w.store, "tips.v1"), []byte(strings.Join(kept, "\n")), 0o600)
}

// tidy joins small packs. It drops no object, so other processes can go on
// reading, and if it fails the store is only slower.
func (w *workspace) tidy(ctx context.Context) {
	packs := filepath.Join(w.store, "pack")
	targets.Sweep(packs, "tmp_")
	if files, _ := os.ReadDir(packs); len(files) > 2*packsBeforeGC {
		_ = w.onStore(w.command(ctx, "repack", "--geometric=2", "-d", "-n", "--quiet", "--no-write-bitmap-index"))
	}
}

// holds reports whether the remote's branch now contains a commit. The tip is
// empty if there is no such branch.
func (w *workspace) holds(ctx context.Context, ref, commit string) (tip string, held bool, _ error) {
	tips, err := w.fetch(ctx, ref)
	if attest.ReasonOf(err) == UnknownBranch {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	held, err = w.contains(ctx, tips[0], commit)
	return tips[0], held, err
}

// contains reports whether commit is tip or one of its ancestors.
func (w *workspace) contains(ctx context.Context, tip, commit string) (bool, error) {
	_, err := w.git(ctx, "cat-file", "-e", commit)
	if err == nil {
		_, err = w.git(ctx, "merge-base", "--is-ancestor", commit, tip)
	}
	if err != nil && !exited(err, 1) {
		return false, w.broken(err)
	}
	return err == nil, nil
}
