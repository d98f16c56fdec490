# Save as .github/workflows/release.yml. README.md lists the variables and secrets.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  VERSION: ${{ github.ref_name }}
  ARTIFACT: app-${{ github.ref_name }}.tar.gz
  AUTHORITY: ${{ vars.COUNTERSIGN_AUTHORITY }}
  ROOT: ${{ vars.COUNTERSIGN_ROOT }}

defaults:
  run:
    shell: bash

jobs:
  # Holds the builder's key, and cannot publish.
  build:
    runs-on: ubuntu-latest
    environment: build
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}

      - name: Install Countersign
        env:
          RELEASE: ${{ vars.COUNTERSIGN_VERSION }}
        run: go install "github.com/countersign/countersign/cmd/countersign@$RELEASE"

      - name: Build
        run: |
          mkdir dist
          git archive -o "dist/$ARTIFACT" HEAD # your build goes here

      - name: Attest
        env:
          KEY: ${{ secrets.BUILDER_KEY }}
        run: |
          export COUNTERSIGN_HOME=$RUNNER_TEMP/countersign
          (umask 077 && printf '%s\n' "$KEY" >"$RUNNER_TEMP/key")
          countersign join "$AUTHORITY" --root "$ROOT" --role actor --as builder --key "$RUNNER_TEMP/key"
          repo=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          countersign attest "dist/$ARTIFACT" --type slsa --predicate - -o dist/provenance.intoto.jsonl <<JSON
          {
            "buildDefinition": {
              "buildType": "$repo/blob/$GITHUB_SHA/.github/workflows/release.yml",
              "externalParameters": {"repository": "$repo"},
              "resolvedDependencies": [{"uri": "git+$repo", "digest": {"gitCommit": "$GITHUB_SHA"}}]
            },
            "runDetails": {
              "builder": {"id": "$repo/actions"},
              "metadata": {"invocationId": "$repo/actions/runs/$GITHUB_RUN_ID"}
            }
          }
          JSON

      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist}

  # Holds the publisher's key, which can only ask. The gateway has the download
  # server's credential, and reads the file from a folder that this runner shares.
  publish:
    needs: build
    runs-on: self-hosted
    environment: publish
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}

      - name: Propose, wait for approval, and publish
        env:
          KEY: ${{ secrets.PUBLISHER_KEY }}
          SHARED: ${{ vars.ARTIFACT_FOLDER }}
        run: |
          export COUNTERSIGN_HOME=$RUNNER_TEMP/countersign
          (umask 077 && printf '%s\n' "$KEY" >"$RUNNER_TEMP/key")
          countersign join "$AUTHORITY" --root "$ROOT" --role actor --as publisher --key "$RUNNER_TEMP/key"
          cp "dist/$ARTIFACT" "$SHARED/"
          id=$(countersign propose release.publish --arg "version=$VERSION" --artifact "dist/$ARTIFACT")
          echo "To release $VERSION: \`countersign approve $id\`" | tee -a "$GITHUB_STEP_SUMMARY"
          countersign run "$id" --wait --timeout 5h -o dist/release.intoto.jsonl

      - name: Attach the evidence
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd dist
          countersign verify release.intoto.jsonl --root "$ROOT" --artifact "$ARTIFACT"
          countersign bundle export release.intoto.jsonl -o release.sigstore.json --public-key release.pub
          gh release create "$VERSION" --repo "$GITHUB_REPOSITORY" --generate-notes \
            release.intoto.jsonl provenance.intoto.jsonl release.sigstore.json release.pub
