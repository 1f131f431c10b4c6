# For a tag such as v0.1.0: tests it, and publishes the three archives and the worker's image.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade test builds the last release.
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17", cache: maven}
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag is the project's version
        run: test "v$(mvn -q -B -N help:evaluate -Dexpression=project.version -DforceStdout)" = "$GITHUB_REF_NAME"
      - name: Test and package
        run: mvn -B --no-transfer-progress verify -Dit.test='*IT' -Dlockstep.embedded=true
      - name: Build and push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}-connect:${GITHUB_REF_NAME#v}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker build --file docker/Dockerfile --tag "$image" .
          docker push "$image"
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir archives
          cp connector-*/target/*.zip cli/target/*.zip archives
          (cd archives && sha256sum -- *.zip > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" archives/* --verify-tag --notes-file CHANGELOG.md
