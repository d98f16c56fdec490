# Save as .github/workflows/release.yml. README.md lists the variables. There is no secret.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  VERSION: ${{ github.ref_name }}
  IMAGE: ${{ vars.REGISTRY }}/${{ github.repository }}
  AUTHORITY: ${{ vars.COUNTERSIGN_AUTHORITY }}
  ROOT: ${{ vars.COUNTERSIGN_ROOT }}

defaults:
  run:
    shell: bash

jobs:
  # Is the actor "builder", which can attest and cannot publish.
  build:
    runs-on: ubuntu-latest
    environment: build
    permissions: {contents: read, packages: write, id-token: write}
    outputs:
      digest: ${{ steps.image.outputs.digest }}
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
          mkdir -p dist/files
          git archive -o "dist/files/app-$VERSION.tar.gz" HEAD # your build goes here
          git archive -o "dist/files/app-$VERSION.zip" HEAD
          git log --oneline >dist/files/changes.txt

      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with: {registry: "${{ vars.REGISTRY }}", username: "${{ github.actor }}", password: "${{ github.token }}"}
      - uses: docker/build-push-action@v6
        id: image
        with:
          outputs: type=image,name=${{ env.IMAGE }},push-by-digest=true,push=true

      - name: Attest
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          export COUNTERSIGN_HOME=$RUNNER_TEMP/countersign
          countersign join "$AUTHORITY" --root "$ROOT" --oidc
          repo=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          countersign attest dist/files --digest "$IMAGE@$DIGEST" --type slsa --predicate - -o dist/provenance.intoto.jsonl <<JSON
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

  # Is the actor "publisher", which can only ask. The gateway has the download
  # server's credential, and reads the files from a folder that this runner shares.
  publish:
    needs: build
    runs-on: self-hosted
    environment: publish
    permissions: {contents: write, packages: write, id-token: write}
    env:
      DIGEST: ${{ needs.build.outputs.digest }}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}

      - name: Propose, wait for approval, and publish
        env:
          SHARED: ${{ vars.ARTIFACT_FOLDER }}
        run: |
          export COUNTERSIGN_HOME=$RUNNER_TEMP/countersign
          countersign join "$AUTHORITY" --root "$ROOT" --oidc
          staged=$SHARED/$GITHUB_RUN_ID
          mkdir -p "$staged" && cp dist/files/* "$staged"
          files=$(countersign propose release.publish --arg "version=$VERSION" --artifact "$staged")
          image=$(countersign propose image.release --arg "image=$IMAGE" --arg "tag=$VERSION" --digest "$DIGEST")
          echo "To release $VERSION: \`countersign approve $files $image\`" | tee -a "$GITHUB_STEP_SUMMARY"
          countersign wait "$image" --timeout 5h # so that a refused image holds the files back too
          countersign run "$files" --wait --timeout 30m -o dist/release.intoto.jsonl
          countersign run "$image" --wait --timeout 10m -o dist/image.intoto.jsonl

      - uses: docker/login-action@v3
        with: {registry: "${{ vars.REGISTRY }}", username: "${{ github.actor }}", password: "${{ github.token }}"}
      - name: Attach the evidence
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd dist
          countersign image attach "$IMAGE@$DIGEST" image.intoto.jsonl provenance.intoto.jsonl
          gh release create "$VERSION" --repo "$GITHUB_REPOSITORY" --generate-notes release.intoto.jsonl provenance.intoto.jsonl
