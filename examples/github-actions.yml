# SPDX-License-Identifier: BSD-3-Clause
# Runs RDMA tests on a runner without an adapter. Copy this to .github/workflows/, and set the
# repository's variable UROCE_ARCHIVE_URL to where you keep the archive from `./quickstart archive`.
name: RDMA tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  rdma:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4

      - name: Install rdma-core's programs
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends iproute2 rdmacm-utils

      - name: Unpack uroce
        env:
          ARCHIVE_URL: ${{ vars.UROCE_ARCHIVE_URL }}
        run: |
          mkdir "$RUNNER_TEMP/uroce"
          curl -fsSL "$ARCHIVE_URL" | tar -xz --strip-components=1 -C "$RUNNER_TEMP/uroce"
          echo "$RUNNER_TEMP/uroce/bin" >>"$GITHUB_PATH"

      # Put your own tests in rping's place. The step fails if they send no RDMA packet.
      - name: Test
        run: |
          uroce-run rping -s -C 10 &
          timeout 30 uroce-run sh -c 'until rdma resource show cm_id | grep LISTEN; do sleep .1; done'
          uroce-run --require-traffic rping -c -C 10 -V -a 127.0.0.1
          wait $!

      - name: Show the counters
        if: always()
        run: uroce-stat show
