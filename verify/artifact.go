package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
)

// A Folder is compared with evidence as a whole, or else file by file. Its
// digests are spelled as in [Expected.Subject].
type Folder struct {
	Digest string            // its dirHash
	Files  map[string]string // by name
}

// A File is one of the set that an action was to publish, with what came of it.
type File struct {
	Name     string    `json:"name"`
	Size     int64     `json:"size"`
	Digest   attest.ID `json:"digest"`
	Dispatch string    `json:"dispatch"`
	Outcome  string    `json:"outcome"`
}

func (o Options) compares() bool { return o.Artifact != "" || len(o.Artifacts)+len(o.Folders) > 0 }

// notAmong describes the first artifact that has none of some digests, or returns "".
func (o Options) notAmong(digests []string) string {
	named := map[string]bool{}
	for _, digest := range digests {
		named[digest] = digest != ""
	}
	if o.Artifact != "" && !named[string(o.Artifact)] {
		return string(o.Artifact)
	}
	for _, id := range o.Artifacts {
		if !named[string(id)] {
			return cmp.Or(string(id), "an empty digest")
		}
	}
	for _, folder := range o.Folders {
		if named[folder.Digest] {
			continue
		}
		if len(folder.Files) == 0 {
			return "an empty folder"
		}
		for _, name := range slices.Sorted(maps.Keys(folder.Files)) {
			if !named[folder.Files[name]] {
				return fmt.Sprintf("%s (%.200q, in a folder whose digest is %s)", folder.Files[name], name, folder.Digest)
			}
		}
	}
	return ""
}

func (v *verifier) artifact() error {
	m := v.chain.Manifest.Body
	digests, published := []string{string(m.Artifact)}, cmp.Or(string(m.Artifact), "no artifact")
	if v.chain.Tool.Files {
		digests, published = nil, "no file with that digest"
		for _, f := range v.chain.Files(m.Dispatch) {
			digests = append(digests, string(f.Digest))
		}
	}
	if missing := v.notAmong(digests); missing != "" {
		return attest.ArtifactMismatch.Errorf("the artifact is %s, and the action published %s", missing, published)
	}
	return nil
}
