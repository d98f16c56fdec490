package format

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// FilesField lists the files of an action whose tool takes a set. In that
// action's observation it holds one letter for each.
const FilesField = "artifacts"

// FileNameField is, beside [ArtifactField], a field that each file of a set has for itself.
const FileNameField = "artifact_name"

// A File is one of a set that an action publishes.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	Digest ID     `json:"digest"`
}

// A segment means the same to every file system, URL and list of arguments.
var segment = regexp.MustCompile(`^[\w.][\w.+~@= -]*$`)

// ListFiles returns the one spelling of a set, for [FilesField].
func ListFiles(files []File) (string, error) {
	files = slices.SortedFunc(slices.Values(files), func(a, b File) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	var list strings.Builder
	for _, f := range files {
		list.WriteString(f.line())
	}
	return list.String(), checkFiles(files)
}

func (f File) line() string { return fmt.Sprintf("%s %d %s\n", f.Name, f.Size, f.Digest) }

// ParseFiles reads what [ListFiles] wrote, and nothing else.
func ParseFiles(list string) (files []File, _ error) {
	for line := range strings.Lines(list) {
		rest, digest := cutWord(strings.TrimSuffix(line, "\n"))
		name, size := cutWord(rest)
		f := File{Name: name}
		f.Size, _ = strconv.ParseInt(size, 10, 64) // a fault in either shows in the line
		f.Digest, _ = ParseID(digest)
		if f.line() != line || f.Digest == "" || f.Size < 0 || f.Size > MaxWhole {
			return nil, fmt.Errorf("%.120q is not a file's name, size and digest on a line", line)
		}
		files = append(files, f)
	}
	if err := checkFiles(files); err != nil {
		return nil, err
	}
	return files, nil
}

func cutWord(text string) (before, last string) {
	i := strings.LastIndexByte(text, ' ')
	return text[:max(i, 0)], text[i+1:]
}

func checkFiles(files []File) error {
	if len(files) == 0 {
		return errors.New("the set has no files")
	}
	if len(files) > MaxFiles {
		return OverLimit("one action", MaxFiles, "files")
	}
	taken, last := map[string]string{}, ""
	for _, f := range files {
		if err := checkFileName(f.Name); err != nil {
			return err
		}
		folded := strings.ToLower(f.Name)
		for i, c := range folded + "/" {
			if c == '/' && taken[folded[:i]] != "" {
				return fmt.Errorf("the names %q and %q would collide: rename one, or give the folder that holds both", taken[folded[:i]], f.Name)
			}
		}
		if folded < last {
			return fmt.Errorf("the file %q is out of order", f.Name)
		}
		taken[folded], last = f.Name, folded
	}
	return nil
}

func checkFileName(name string) error {
	if len(name) > MaxFileName {
		return OverLimit(fmt.Sprintf("the name %.60q", name), MaxFileName, "bytes")
	}
	for part := range strings.SplitSeq(name, "/") {
		if !segment.MatchString(part) || strings.TrimRight(part, ". ") != part {
			return fmt.Errorf("the file %q needs another name: use ASCII letters, digits, _ and a dot, after the first also + ~ @ = - and a space, and end in no dot or space", name)
		}
	}
	return nil
}
