package export

import (
	"iter"
	"runtime"
)

// Ahead yields work(v) for each v of a sequence, in order. It works on every
// core, and stays only a few values ahead of its reader.
func Ahead[In, Out any](in iter.Seq[In], work func(In) Out) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		var queue []chan Out
		defer func() {
			for _, result := range queue {
				<-result
			}
		}()
		next := func() bool {
			result := queue[0]
			queue = queue[1:]
			return yield(<-result)
		}
		for v := range in {
			result := make(chan Out, 1)
			go func() { result <- work(v) }()
			queue = append(queue, result)
			if len(queue) > runtime.GOMAXPROCS(0)+1 && !next() {
				return
			}
		}
		for len(queue) > 0 && next() {
		}
	}
}
