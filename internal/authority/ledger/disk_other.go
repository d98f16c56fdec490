//go:build !(linux || darwin || freebsd || windows)

package ledger

import "errors"

func diskSpace(string) (free, size int64, _ error) { return 0, 0, errors.ErrUnsupported }
