package policy

import "github.com/countersign/countersign/internal/format"

// PublishedView returns the stages that published bindings make up. What only
// the source says, such as who is accountable, is not in it.
func PublishedView(published []*format.Binding) *View {
	v, shapes := &View{Version: 1}, map[string]bool{}
	for _, b := range published {
		if b.IsRule() {
			v.Workloads = append(v.Workloads, b)
		} else {
			shapes[b.Attach.Shape] = true
		}
	}
	for _, name := range sortedKeys(shapes) {
		view := &ShapeView{ID: name}
		view.attach(published)
		v.Shapes = append(v.Shapes, view)
	}
	return v
}
