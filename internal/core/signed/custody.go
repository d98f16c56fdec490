package signed

import (
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// RootCustody returns what the versions of a root still say of its keys.
func RootCustody(roots *keys.Roots) (custody format.Custody) {
	for _, e := range roots.Versions() {
		var ext format.Object
		if root, err := format.Decode[format.Root](e); err == nil {
			ext = root.Ext
		}
		custody = custody.And(format.CustodyOf(ext).Past())
	}
	return custody
}
