# Builds the page of the shipped runs, and publishes it on GitHub Pages. It has not run on GitHub.
name: Leaderboard

on:
  push:
    branches: [main]
  pull_request:
    paths: ["leaderboard/**"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install .
      - run: mkdir site
      - run: harness leaderboard --reference-only --output site/index.html
      - run: harness leaderboard --reference-only --output site/runs.csv
      - run: harness leaderboard --reference-only --overview --output site/overall.json
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site

  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
