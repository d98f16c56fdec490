// Package release holds the tests of the two promises: what was released keeps
// working, and what it stored keeps opening.
//
// testdata/surface records the commands, the routes and the Go names that the
// manual shows. A line that goes is a break. After adding to them, run
//
//	go test ./internal/release -update
//
// testdata/stored has a folder for each release, which that release wrote and
// nothing may change. Make the next with -store NAME. testdata/served has the
// homes of a team, as a release's three services left them with work pending.
package release
