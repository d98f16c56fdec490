// Package teamtest holds only tests: of a ledger that is restored or moved, of
// a gateway in another language, and of real services that race and crash.
package teamtest
