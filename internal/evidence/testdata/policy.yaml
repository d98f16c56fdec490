# A pipeline may publish a version, once, if the builder vouches for the very
# file and a person agrees.
schema_version: 1

tools:
  - id: release.publish
    class: outward
    consequence: Customers can download this file. It cannot be called back.
    target:
      kind: http
      write:
        method: PUT
        url: https://downloads.example.com/app/app-${version}.tar.gz
        body: ${artifact_bytes}
      # The probe downloads the file, as a customer would, and hashes it.
      read:
        url: https://downloads.example.com/app/app-${version}.tar.gz
        fields: {artifact: sha256}
    effect_key: [version] # a version is never published twice

evidence:
  - id: provenance
    predicate_type: https://slsa.dev/provenance/v1
    signer: builder # never the actor who proposes

gatedPermission:
  id: release
  version: 1
  capabilities: [release.publish]
  subject:
    version: v*
  preconditions:
    evidence: [provenance]
  gate:
    mode: accountable-human
    threshold: 1
    decisions: exact
