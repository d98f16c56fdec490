module github.com/countersign/countersign

go 1.26.8

require (
	github.com/go-json-experiment/json v1.27.2
	github.com/secure-systems-lab/go-securesystemslib v0.11.1
	golang.org/x/crypto v0.60.0
	golang.org/x/mod v0.43.0
	golang.org/x/text v0.44.0
)

require golang.org/x/sys v0.50.0 // indirect
