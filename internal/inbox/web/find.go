package web

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// pageRows is how many rows a page of any list has.
const pageRows = 20

// A listing is one page of actions.
type listing struct {
	Briefs []*action
	// First and Next are links, or "" on the first and on the last page.
	First, Next string
}

// find returns the page of a query that the request's address asks for.
func (q *request) find(query api.Query) (*listing, error) {
	const requests = 5 // a rare word must not have one page read the whole history
	query.After, query.Limit = q.r.FormValue("after"), pageRows
	found, err := api.Search(q.ctx, q.session, query, requests)
	if err != nil {
		return nil, err
	}
	l := new(listing)
	l.turn(q, found.Next)
	l.Briefs, err = q.briefs(found.Actions)
	return l, err
}

// turn sets the links to other pages.
func (l *listing) turn(q *request, next string) {
	if q.r.FormValue("after") != "" {
		l.First = q.link("after", "")
	}
	if next != "" {
		l.Next = q.link("after", next)
	}
}

// cut returns the page that the request asks for, of a list that is already at hand.
func cut[T any](q *request, l *listing, all []T) []T {
	from, _ := strconv.Atoi(q.r.FormValue("after")) // anything else is the first page
	from = min(max(from, 0), len(all))
	if to := from + pageRows; to < len(all) {
		l.turn(q, strconv.Itoa(to))
		return all[from:to]
	}
	l.turn(q, "")
	return all[from:]
}

// link returns the address of this list from its start, with one parameter changed.
func (q *request) link(name, value string) string {
	query := q.r.URL.Query()
	query.Del("after")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "?" + query.Encode()
}

func (q *request) briefs(statuses []*api.Status) (briefs []*action, _ error) {
	reviews, err := q.client.Reviews(q.ctx, statuses)
	for _, r := range reviews {
		binding, _ := r.Shown("") // fails only for a name
		briefs = append(briefs, describe(r, binding))
	}
	return briefs, err
}

// names are what the reader can pick from.
type names struct{ Actors, Tools, Bindings []string }

func (q *request) names() (names, error) {
	w, err := q.client.Work(q.ctx, "")
	if err != nil {
		return names{}, err
	}
	var bindings []string
	tools := map[string]format.Tool{}
	for _, b := range w.Published {
		if gate.DecidesFor(b.Body, q.me.Certificate) == nil {
			bindings = append(bindings, b.Body.Name)
			maps.Copy(tools, b.Body.Tools)
		}
	}
	return names{slices.Sorted(maps.Keys(w.Actors())), slices.Sorted(maps.Keys(tools)), slices.Compact(bindings)}, nil
}

// A search is the form above a list, and the filter that it stands for.
type search struct {
	api.Filter
	Show     string // which of the inbox's lists it is
	Menus    []menu
	Narrowed bool // by a menu
}

// A menu is one filter of a search.
type menu struct {
	Name, Label, Chosen string
	Options             []string
}

// menu adds one, and returns what the request chose in it.
func (s *search) menu(q *request, name, label string, options []string) string {
	chosen := q.r.FormValue(name)
	if chosen != "" && !slices.Contains(options, chosen) {
		options = append(slices.Clone(options), chosen) // such as an actor who has since left
	}
	s.Menus, s.Narrowed = append(s.Menus, menu{name, label, chosen, options}), s.Narrowed || chosen != ""
	return chosen
}

// Any reports whether the search leaves anything out.
func (s *search) Any() bool { return s.Narrowed || s.Text != "" }

func (q *request) search() (*search, error) {
	known, err := q.names()
	if err != nil {
		return nil, err
	}
	s := new(search)
	s.Text = strings.TrimSpace(q.r.FormValue("q"))
	s.Actor = s.menu(q, "actor", "Actor", known.Actors)
	s.Tool = s.menu(q, "tool", "Tool", known.Tools)
	return s, nil
}
