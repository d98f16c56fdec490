// Package jobtest has pipelines' jobs join on their tokens, and act.
package jobtest
