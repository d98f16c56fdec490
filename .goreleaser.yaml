# goreleaser release --clean, on a tag; or add --snapshot to publish nothing.
version: 2
project_name: countersign

before:
  hooks:
    - go run ./internal/cli/manual .manual

builds:
  - &program
    id: countersign
    main: ./cmd/countersign
    binary: countersign
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/countersign/countersign/internal/cli/shell.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: countersign-verify
    main: ./cmd/countersign-verify
    binary: countersign-verify

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - README*
      - LICENSE*
      - docs/*
      - examples
      - {src: .manual/man/*, dst: man}
      - {src: .manual/completions/*, dst: completions}

checksum:
  name_template: checksums.txt
  algorithm: sha256

release:
  draft: true
