package manualtest

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"testing"
)

// follow returns the file to which a link on a page leads, or "" for another site.
func follow(pages map[string]page, from, link string) (string, error) {
	u, err := url.Parse(link)
	if err != nil || u.IsAbs() {
		return "", err
	}
	to := from
	if u.Path != "" {
		to = path.Join(path.Dir(from), u.Path)
	}
	if _, err := fs.Stat(checkout, to); err != nil {
		return "", err
	}
	if u.Fragment != "" && !slices.Contains(pages[to].anchors, u.Fragment) {
		return "", fmt.Errorf("%s has no such heading", to)
	}
	return to, nil
}

func TestEveryLinkResolves(t *testing.T) {
	t.Parallel()
	pages := allPages(t)
	for name, p := range pages {
		for _, link := range p.links {
			if _, err := follow(pages, name, link); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			}
		}
	}
	for _, broken := range []string{"absent.md", "policy.md#absent", "#absent", "../../README.md"} {
		if _, err := follow(pages, "docs/tutorial.md", broken); err == nil {
			t.Errorf("a link to %s passes", broken)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	t.Parallel()
	links := readPage(t, "README.md").links
	for _, name := range filesUnder(t, "docs") {
		if path.Ext(name) == ".md" && !slices.Contains(links, name) {
			t.Errorf("the README has no link to %s", name)
		}
	}
}
