# A pipeline may publish a version's files and its image, once, if the build job
# vouches for those very bytes and a person agrees. Neither job stores a secret.
schema_version: 1

tools:
  - id: release.publish
    class: outward
    consequence: Customers can download these files. They cannot be called back.
    target:
      kind: http
      write:
        method: PUT
        url: https://downloads.example.com/app/${version}/${artifact_name}
        body: ${artifact_bytes}
      # The probe downloads each file, as a customer would, and hashes it.
      read:
        url: https://downloads.example.com/app/${version}/${artifact_name}
        fields: {artifact: sha256}
    effect_key: [version] # no file of a version is published twice
  - id: image.release
    target: {kind: oci}

evidence:
  - id: provenance
    predicate_type: https://slsa.dev/provenance/v1
    signer: builder # never the actor who proposes

gatedPermissions:
  - id: release
    version: 1
    capabilities: [release.publish]
    subject: {version: v*}
    preconditions: {evidence: [provenance]}
    gate: {mode: accountable-human, decisions: exact}
  - id: image
    version: 1
    capabilities: [image.release]
    subject: {image: registry.example.com/acme/app, tag: v*}
    preconditions: {evidence: [provenance]}
    gate: {mode: accountable-human, decisions: exact}

# The two jobs differ in their environment, so that neither can be the other.
workloads:
  - id: build-job
    version: 1
    principal: builder
    github: {repository_id: 74, repository_owner_id: 65, event_name: [push], ref: refs/tags/v*, environment: build}
  - id: publish-job
    version: 1
    principal: publisher
    github: {repository_id: 74, repository_owner_id: 65, event_name: [push], ref: refs/tags/v*, environment: publish}
