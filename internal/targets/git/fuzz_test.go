package git

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// An address has one spelling, which git cannot take for an option or a helper.
func FuzzAddress(f *testing.F) {
	for _, repo := range []string{"/srv/a/.git", "../a", "git@Host:o/a.git/", "ssh://git@[::1]:22/a", "https://a.test:443/o/a/", "file:///srv/a", "ext::sh -c id", "-oProxyCommand=id"} {
		f.Add(repo)
	}
	f.Fuzz(func(t *testing.T, repo string) {
		name, err := Normalize(repo)
		if err != nil {
			return
		}
		if again, err := Normalize(name); again != name || err != nil {
			t.Errorf("%q became %q, then %q: %v", repo, name, again, err)
		}
		if name[0] == '-' || transportHelper.MatchString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			t.Errorf("%q became %q", repo, name)
		}
	})
}

// A branch's name holds nothing that git reads as a refspec, a range or a glob.
func FuzzBranch(f *testing.F) {
	for _, name := range []string{"main", "feature/é", "a..b", "a:b", "a@{1}", "-a", "a.lock/b", "a\u202eb"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		ref, err := BranchRef(name)
		if err != nil {
			return
		}
		for part := range strings.SplitSeq(ref, "/") {
			if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") || strings.Contains(part, "..") || strings.Contains(part, "@{") ||
				strings.ContainsAny(part, " :^~?*[\\") || strings.ContainsFunc(part, unicode.IsControl) || !utf8.ValidString(part) {
				t.Errorf("%q is accepted", ref)
			}
		}
	})
}

// Whatever git prints becomes text that moves no cursor.
func FuzzPatch(f *testing.F) {
	f.Add("diff --git a/a b/a\n@@ -1 +1 @@\n-a\r\n+\x1b[2K\u202e\xff\ndiff --git a/b b/b\n", uint16(200))
	f.Add("diff --git a/a b/a\n@@ -0,0 +1 @@\n+"+strings.Repeat("\x00", 1100), uint16(1000))
	f.Fuzz(func(t *testing.T, patches string, limit uint16) {
		moves := func(r rune) bool {
			return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
		}
		err := readPatches(strings.NewReader(patches), int(limit), func(p *patch) error {
			if text := p.header + p.whole.String() + p.readable.String(); !utf8.ValidString(text) || strings.ContainsFunc(text, moves) {
				t.Errorf("rendered as %q", text)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}
