package declared

import "github.com/countersign/countersign/internal/format"

// needs is [targets.Kind.Needs]: whatever the templates name.
func needs[S step](tool format.Tool) (pointers []string) {
	s, err := parse[S](tool.Target.Spec)
	if err != nil {
		return nil // no call of it gets as far as its arguments
	}
	for _, names := range []map[string]bool{s.uses, s.seen} {
		for name := range names {
			if field, ok := tool.Fields[name]; ok {
				pointers = append(pointers, field.From)
			} else if name[0] == '/' {
				pointers = append(pointers, name)
			}
		}
	}
	if s.publishes() && !tool.Files {
		pointers = append(pointers, "/"+artifactFile)
	}
	return pointers
}
