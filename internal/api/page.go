package api

import (
	"context"

	"github.com/countersign/countersign/attest"
)

// A Page asks for part of a list.
type Page struct {
	// After is the [Status.Next] that ended the page before, or "" for the first.
	After string `json:"after,omitempty"`
}

// AllPages joins the pages of a list.
func AllPages(ctx context.Context, fetch func(context.Context, *Page) ([]*Status, error)) ([]*Status, error) {
	var all []*Status
	for p := new(Page); ; {
		page, err := fetch(ctx, p)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		next := Next(page)
		if next == "" {
			return all, nil
		}
		if next == p.After {
			return nil, attest.Unavailable.Errorf("the authority sent the same page twice")
		}
		p = &Page{After: next}
	}
}

// Next returns where a list goes on after a page, or "" if that was the last.
func Next(page []*Status) string {
	if len(page) == 0 {
		return ""
	}
	return page[len(page)-1].Next
}
