site_name: xpcluster
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - command-line.md
  - paper.md
  - kmeans-walkthrough.md
  - trees-walkthrough.md
  - grid-walkthrough.md
  - from-r.md
  - methods.md
  - kmeans.md
  - trees.md
  - validation.md
  - reading.md
  - tables.md
  - figures.md
  - model-format.md
  - large-data.md
  - hpc.md
  - performance.md
  - api.md
  - architecture.md
