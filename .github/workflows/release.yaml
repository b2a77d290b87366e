name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Check that the chart's default image is this release's
        run: |
          image=$(make -s image-name)
          test "${image##*:}" = "$GITHUB_REF_NAME"
          echo "IMAGE=$image" >>"$GITHUB_ENV"
      - uses: goreleaser/goreleaser-action@v6
        with:
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Push the image, with the very programs that the archives have
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          go run ./deploy/image "$IMAGE" dist/belay_linux_*/belay
        env:
          TOKEN: ${{ github.token }}
      - name: Publish the release
        run: gh release edit "$GITHUB_REF_NAME" --draft=false
        env:
          GH_TOKEN: ${{ github.token }}
