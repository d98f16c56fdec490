package format

import "sync"

// Memo returns parse with a memory of its last few hundred successes. It is for
// parts of a binding, which every action reads again. Callers share a result,
// and must not change it.
func Memo[T any](parse func([]byte) (T, error)) func([]byte) (T, error) {
	const most, largest = 256, 64 << 10
	var mu sync.RWMutex
	known := map[string]T{}
	return func(data []byte) (T, error) {
		mu.RLock()
		v, ok := known[string(data)]
		mu.RUnlock()
		if ok {
			return v, nil
		}
		v, err := parse(data)
		if err != nil || len(data) > largest {
			return v, err
		}
		mu.Lock()
		defer mu.Unlock()
		if len(known) == most {
			clear(known)
		}
		known[string(data)] = v
		return v, nil
	}
}
