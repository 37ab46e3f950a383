site_name: symtime_hf
theme: readthedocs
nav:
  - index.md
  - Jobs: [pipeline.md, forecasting.md, covariates.md, planning.md, imputation.md, anomaly-detection.md, classification.md]
  - Working with it: [tables.md, cli.md, fine-tuning.md, hub.md, export.md, metrics.md, integrations.md]
  - The model: [model.md, pretraining.md, s2.md, s2-statistics.md]
  - Results: [benchmarks.md, paper-results.md, paper-map.md]
  - reference.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]
validation:
  links:
    not_found: ignore  # pages link to files of the repository too; the tests check every link
