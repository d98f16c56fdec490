package format

import (
	"slices"

	"github.com/go-json-experiment/json"
)

// Custody is the root's word on whether keys lie where another party can use them.
// An approver's certificate speaks of its own key. Any other certificate, and a
// version of the root, speak of the root's keys.
type Custody string

// The words for custody.
const (
	CustodyShared     Custody = "shared"      // unprotected, beside another party's key
	CustodyOnceShared Custody = "once-shared" // no longer, but a copy may have been taken
	CustodyUnknown    Custody = "unknown"
	CustodyProtected  Custody = "protected"
)

// custodies has the worst first.
var custodies = []Custody{CustodyShared, CustodyOnceShared, CustodyUnknown, CustodyProtected}

// CustodyOf reads the ext of a root or a certificate. What it does not know is unknown.
func CustodyOf(ext Object) Custody {
	var said struct {
		Custody Custody `json:"custody"`
	}
	if json.Unmarshal(ext, &said) != nil || !slices.Contains(custodies, said.Custody) {
		return CustodyUnknown
	}
	return said.Custody
}

// Ext returns the ext that says c.
func (c Custody) Ext() Object {
	if c == CustodyUnknown {
		return nil
	}
	return Object(`{"custody":"` + c + `"}`)
}

// And returns the worse of two words. An empty one says nothing.
func (c Custody) And(other Custody) Custody {
	for _, word := range custodies {
		if c == word || other == word {
			return word
		}
	}
	return ""
}

// Past returns what an earlier word still says of the present.
func (c Custody) Past() Custody {
	if c == CustodyShared {
		return CustodyOnceShared
	}
	return c
}
