// Package simulation holds only tests. They run the real authority, gateway and
// probe in one goroutine, among a clock, a network and a target that they
// control, and so know what truly happened.
//
// A history is a seeded sequence of moves. To cover a new feature, add a row
// to moves, note what it does in the truth, and add a row to invariants.
package simulation
