site_name: driftcl
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - Which learner: index.md
  - Learners:
      - The boosted learners: boosted.md
      - The adaptive learners: adaptive.md
      - The proximal method: proximal.md
      - Replay: replay.md
  - Jobs:
      - The command line: cli.md
      - Streams: streams.md
      - Forecasting: forecasting.md
      - Pipelines and evaluation: evaluation.md
      - Intervals and alarms: uncertainty.md
      - Production: production.md
      - Serving and rollback: serving.md
  - Reference:
      - Benchmarks: benchmarks.md
      - The papers, reproduced: reproductions.md
      - API reference: api.md
  - Maintaining it:
      - Architecture: architecture.md
      - Working on driftcl: development.md
      - What each part is worth: ablation.md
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
