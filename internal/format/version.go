package format

import (
	"strconv"
	"strings"
)

// A Kind is the middle of the type "urn:countersign:<kind>:v<version>".
type Kind string

const typePrefix = "urn:countersign:"

// Version returns the version in which this release writes a kind. It reads
// that one and every earlier one.
func (k Kind) Version() int {
	switch k {
	case KindBinding, KindCertificate, KindChange, KindDecision, KindManifest, KindHead:
		return 2
	}
	return 1
}

// Type returns the predicate type that this release writes for a kind, or the
// type of an unsigned line.
func (k Kind) Type() string { return k.TypeAt(k.Version()) }

// TypeAt returns the type of one version of a kind.
func (k Kind) TypeAt(version int) string {
	return typePrefix + string(k) + ":v" + strconv.Itoa(version)
}

// KindOfType returns the kind in one of our types, whatever its version.
func KindOfType(t string) Kind {
	rest, ours := strings.CutPrefix(t, typePrefix)
	kind, _, versioned := strings.Cut(rest, ":")
	if !ours || !versioned {
		return ""
	}
	return Kind(kind)
}

// versionOfType returns 0 for a version that this release cannot read.
func (k Kind) versionOfType(t string) int {
	for version := k.Version(); version > 0; version-- {
		if t == k.TypeAt(version) {
			return version
		}
	}
	return 0
}

// A grown predicate has members that version 1 of its kind lacks. Both versions
// are read into the one struct.
type grown interface{ needsVersion2() bool }
