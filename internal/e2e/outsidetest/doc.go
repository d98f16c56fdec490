// Package outsidetest tests what a stranger relies on: small packets, feeds and witnesses.
package outsidetest
