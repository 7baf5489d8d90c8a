# Each week, try the newest releases. The job fails when it has files to propose, and keeps them.
name: canary

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  canary:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          # The Pythons that probes name. The last one runs the tool.
          python-version: |
            3.9
            3.10
            3.12
            3.13
            3.11
      - name: Let probes have a network of their own, and make room for torch
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: python -m pip install . uv
      - run: resolve-env rules canary --into proposed
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: proposed-rules
          path: proposed
