package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

func oneOf[S ~string](what string, got S, allowed ...S) error {
	if slices.Contains(allowed, got) {
		return nil
	}
	return fmt.Errorf("%s %.40q is not one of %q", what, got, allowed)
}

// IsName reports whether s can be a key of a map in a statement: 1 to 128
// printable ASCII characters with no space.
func IsName(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return false
		}
	}
	return len(s) >= 1 && len(s) <= 128
}

func names[M ~map[K]V, K ~string, V any](m M) error {
	for k := range m {
		if !IsName(string(k)) {
			return fmt.Errorf("the name %.40q must be 1 to 128 printable ASCII characters with no space", k)
		}
	}
	return nil
}

func distinct[T cmp.Ordered](list []T) bool {
	return len(list) < 2 || len(slices.Compact(slices.Sorted(slices.Values(list)))) == len(list)
}

func interval(notBefore, notAfter Time) error {
	if notBefore >= notAfter {
		return errors.New("notAfter must be later than notBefore")
	}
	return nil
}
