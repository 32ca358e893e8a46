# Publishes the image and the tarball of a tag such as v0.1.0. It has never run: see docs/operations/deploy.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check that the tag names this version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

      - name: Build the image
        run: docker build --tag keyhatch .

      # The same programs ship in both, and need no newer glibc than the image's.
      - name: Pack the tarball
        run: |
          container=$(docker create keyhatch)
          docker cp "$container:/usr/local/bin" "$RUNNER_TEMP/bin"
          docker cp "$container:/usr/share/doc/keyhatch/THIRD-PARTY-NOTICES" "$RUNNER_TEMP"
          deploy/dist "$RUNNER_TEMP"/{bin/keyhatch,bin/nh,THIRD-PARTY-NOTICES} x86_64-unknown-linux-gnu dist

      - name: Publish both
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker tag keyhatch "$image"
          docker push "$image"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "See CHANGELOG.md. The image is $image."
