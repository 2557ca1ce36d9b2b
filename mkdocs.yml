site_name: driftcl
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start here: index.md
  - Guides:
      - A first model: first-model.md
      - Forecasting many series: forecasting.md
      - Late labels in production: production.md
      - Coming from LightGBM: lightgbm.md
      - River pipelines and evaluation: evaluation.md
      - Continual learning with replay: replay.md
  - How it works:
      - The adaptive learners: adaptive.md
      - The boosted learners: boosted.md
      - Intervals and alarms: uncertainty.md
      - Scores for continual learning: scores.md
      - How evaluate decides: verdict.md
      - The proximal method: proximal.md
      - The papers, reproduced: reproductions.md
      - What each part is worth: ablation.md
      - Architecture: architecture.md
  - Reference:
      - API: api.md
      - Commands: cli.md
      - Rows and files: rows.md
      - Serving: serving.md
      - Limits: limits.md
      - Checkpoint format: checkpoints.md
      - Benchmarks: benchmarks.md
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
