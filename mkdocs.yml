site_name: driftcl
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - The ideas: index.md
  - The boosted learners: boosted.md
  - The adaptive learners: adaptive.md
  - Intervals and alarms: uncertainty.md
  - Pipelines and evaluation: evaluation.md
  - The proximal method: proximal.md
  - Replay: replay.md
  - Streams: streams.md
  - The command line: cli.md
  - Production: production.md
  - Benchmarks: benchmarks.md
  - The papers, reproduced: reproductions.md
  - Architecture: architecture.md
  - API reference: api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false  # subclasses document inherited parameters
              warn_missing_types: false
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
