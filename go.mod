module github.com/countersign/countersign

go 1.26.8

require (
	github.com/go-json-experiment/json v1.27.2
	github.com/secure-systems-lab/go-securesystemslib v0.11.1
	golang.org/x/crypto v0.60.0
	golang.org/x/mod v0.43.0
	golang.org/x/text v0.44.0
)

require (
	github.com/hiddeco/sshsig v0.2.0 // indirect
	github.com/youmark/pkcs8 v0.0.0-20240726163527-a2c0da244d78 // indirect
	golang.org/x/sys v0.50.0 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)
