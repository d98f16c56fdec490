// Package bench measures Countersign against the bare cost of its signatures
// and commits, and against its peers. From the root of the repository:
//
//	go test -C bench -bench . -timeout 30m
//
// It is a module of its own so that the peers stay out of Countersign's go.mod.
// docs/performance.md gives the method and the figures.
package bench
