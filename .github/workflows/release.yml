# A tag such as v0.1.0 releases the static program and both images: see "Releases" in docs/install.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Build
        run: |
          version=${GITHUB_REF_NAME#v}
          build() { docker build --build-arg "UNDERSTUDY_COMMIT=$GITHUB_SHA" "$@" .; }
          build --target binary --output "$RUNNER_TEMP/binary"
          build --target slim --tag "understudy:$version"
          build --target drop-in --tag "understudy:$version-drop-in"

      - name: Check
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$("$RUNNER_TEMP/binary/understudy" --version)" = "understudy $version"
          check() {
            docker run --rm --user 54321:0 --read-only --tmpfs /tmp:exec --cap-drop ALL --network none \
              --volume "$PWD/.ci/image.yml:/image.yml:ro" --entrypoint understudy "$1" play /image.yml -e "target=$2"
          }
          check "understudy:$version" slim
          check "understudy:$version-drop-in" drop-in

      - name: Pack
        run: |
          version=${GITHUB_REF_NAME#v}
          mkdir dist
          tar --create --gzip --file "dist/understudy-$version-linux-$ARCH.tar.gz" \
            LICENSE --directory "$RUNNER_TEMP/binary" understudy third-party-licences.tar.gz
          for tag in "$version" "$version-drop-in"; do
            docker save "understudy:$tag" | gzip >"dist/understudy-$tag-image-$ARCH.tar.gz"
          done
          test "$(stat --format=%s "dist/understudy-$version-image-$ARCH.tar.gz")" -lt 40000000

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true

      - name: Push the images
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          for tag in "$version" "$version-drop-in"; do
            for arch in amd64 arm64; do
              docker load --input "understudy-$tag-image-$arch.tar.gz"
              docker tag "understudy:$tag" "$IMAGE:$tag-$arch"
              docker push "$IMAGE:$tag-$arch"
            done
            docker buildx imagetools create --tag "$IMAGE:$tag" "$IMAGE:$tag-amd64" "$IMAGE:$tag-arm64"
          done

      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
