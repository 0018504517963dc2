# Builds the tests once, runs them in shards on every lane, and merges the records.
# Copy it to .github/workflows/. Each ci/machines/NAME.json needs runners with the label NAME,
# of the same system and architecture as the build job. They need no Rust toolchain.
name: GPU tests

# A pull request from a fork would run its own code on your runners, so none starts this.
on:
  push:
  merge_group:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    # What is built here needs this system's glibc, or a later one, on every GPU runner. This image
    # has 2.28, against 2.39 on ubuntu-24.04. Another will do if no runner has an older glibc.
    container: almalinux:8
    outputs:
      lanes: ${{ steps.lanes.outputs.lanes }}
    steps:
      - name: Install the compilers
        run: |
          dnf install --assumeyes gcc gcc-c++ git jq make tar
          curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs |
            sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v6
      - name: Install the tools
        run: |
          cargo install --locked --root kit cargo-nextest
          # In another project, install gpugate-cli from where your gpugate dependency comes.
          cargo install --locked --root kit --path harness/cli
          echo "$PWD/kit/bin" >> "$GITHUB_PATH"
      - name: Build the tests
        run: |
          cargo nextest archive --package gpugate-suites --archive-file kit/tests.tar.zst
          # An artifact does not keep file modes, and a tar file does.
          tar -cf kit.tar kit
      - name: Check that some lane runs each test
        run: gpugate plan --deny-uncovered --package gpugate-suites
      - name: List the lanes
        id: lanes
        run: |
          lanes=$(basename --suffix=.json ci/machines/*.json | jq -Rnc '[inputs]')
          echo "lanes=$lanes" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v6
        with:
          name: kit
          path: kit.tar
          overwrite: true

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        lane: ${{ fromJSON(needs.build.outputs.lanes) }}
        shard: [1, 2, 3]
    runs-on: [self-hosted, "${{ matrix.lane }}"]
    timeout-minutes: 60
    env:
      LANE: ${{ matrix.lane }}
      SHARD: ${{ matrix.shard }}/3
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: kit
      - name: Run the shard
        run: |
          tar -xf kit.tar
          export PATH="$PWD/kit/bin:$PATH" GPUGATE_OUTPUT="$RUNNER_TEMP/records"
          gpugate run --lane "$LANE" -- --archive-file kit/tests.tar.zst --workspace-remap . \
            --partition "hash:$SHARD" --no-fail-fast
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: records-${{ matrix.lane }}-${{ matrix.shard }}
          path: ${{ runner.temp }}/records
          overwrite: true

  # Make this job the required check. It always runs, since GitHub takes a skipped job for a pass.
  report:
    needs: [build, test]
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: kit
      - uses: actions/download-artifact@v7
        with:
          pattern: records-*
          path: records
      - name: Merge the records
        run: |
          tar -xf kit.tar
          kit/bin/gpugate report records --expect-lanes --deny-unsealed \
            --junit report/junit.xml --html report/index.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: report
          path: report
          overwrite: true
      - name: Fail if another job did
        if: needs.build.result != 'success' || needs.test.result != 'success'
        run: exit 1
