site_name: harness
site_description: Benchmarks for image classification whose folds never split a specimen
use_directory_urls: false  # so that the built pages also work from a folder
exclude_docs: |
  tools/
  images/*.py

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

hooks:
  - docs/tools/command_help.py

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets:
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., leaderboard]
          options:
            extensions: [docs/tools/shared_arguments.py]
            docstring_options: { warn_missing_types: false, returns_multiple_items: false }
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - For a researcher: researcher.md
      - For a lab: lab.md
      - For a plugin's author: plugins.md
  - How to:
      - Count and measure the animals in a dish: dishes.md
      - Run and tune methods: commands.md
      - Test unseen taxa, few examples and another year: harder-tests.md
      - Write a paper: papers.md
      - Rank scores from elsewhere: outside-scores.md
      - Use notebooks and scikit-learn: python.md
      - Work with large datasets: large-datasets.md
      - Use clusters and GPUs: clusters.md
  - Background:
      - How the methods work: how-methods-work.md
      - What an answer means: answers.md
      - Statistics: statistics.md
      - Results: results.md
      - Studies: studies.md
      - Performance: performance.md
  - Reference:
      - Glossary: glossary.md
      - Commands: command-reference.md
      - Methods: methods.md
      - Descriptors: descriptors.md
      - Networks: networks.md
      - Masks and regions: regions.md
      - Datasets: datasets.md
      - Folders: folders.md
      - Images and masks: images.md
      - Tables: tables.md
      - Limits: limits.md
      - The leaderboard: leaderboard.md
      - Reviews and reports: reports.md
      - Names and taxonomies: names.md
  - Python API:
      - Runs, models and data: api/jobs.md
      - For plugins: api/plugins.md
      - harness.vision: api/vision.md
      - harness.networks: api/networks.md
      - harness.stats: api/stats.md
      - harness_leaderboard: api/leaderboard.md
      - Helpers: api/helpers.md
  - Project:
      - Changelog: changelog.md
      - Architecture: architecture.md
      - Contributing: contributing.md
