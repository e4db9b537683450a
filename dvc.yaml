# The classification pipeline. Its settings are in params.yaml.
#
# No stage lists source files. `check` writes a fingerprint of the code that each stage imports
# and of the files of yours that it reads, and each stage depends on its own.
stages:
  check:
    desc: Validate params.yaml, and fingerprint each stage's code.
    cmd: python -m pipeline.classify.check
    always_changed: true
    outs: [artifacts/fingerprints]

  download:
    desc: Fetch and verify IMDB, or read your files.
    cmd: python -m pipeline.classify.download
    deps: [artifacts/fingerprints/download]
    params: [dataset]
    outs: [artifacts/raw]

  split:
    desc: Cut seeded, stratified parts that share no text.
    cmd: python -m pipeline.classify.split
    deps: [artifacts/fingerprints/split, artifacts/raw]
    params: [dataset, split]
    outs: [artifacts/data]

  vocabulary:
    foreach: ${inputs}
    do:
      cmd: python -m pipeline.classify.vocabulary ${key}
      deps: [artifacts/fingerprints/vocabulary, artifacts/data/train.parquet]
      params:
        - inputs.${key}.vocabulary
      outs:
        - artifacts/inputs/${key}/words.json

  pad:
    foreach: ${inputs}
    do:
      cmd: python -m pipeline.classify.pad ${key}
      deps:
        - artifacts/fingerprints/pad
        - artifacts/data/train.parquet
        - artifacts/data/validation.parquet
        - artifacts/data/unlabelled.parquet
        - artifacts/inputs/${key}/words.json
      params:
        - inputs.${key}.vocabulary
        - inputs.${key}.pad
      outs:
        - artifacts/inputs/${key}/ids.npz
        - artifacts/inputs/${key}/summary.json

  encode:
    foreach: ${inputs}
    do:
      cmd: python -m pipeline.classify.encode ${key}
      deps:
        - artifacts/fingerprints/encode-${key}
        - artifacts/inputs/${key}/words.json
        - artifacts/inputs/${key}/ids.npz
      params:
        - inputs.${key}.encode
      outs:
        - artifacts/inputs/${key}/table.npz

  train:
    foreach: ${models}
    do:
      cmd: python -m pipeline.classify.train ${key}
      deps:
        - artifacts/fingerprints/train
        - artifacts/data/classes.json
        - artifacts/inputs/${item.input}/words.json
        - artifacts/inputs/${item.input}/ids.npz
        - artifacts/inputs/${item.input}/table.npz
      params:
        - seeds
        - models.${key}
        - inputs.${item.input}
      outs:
        - models/${key}
        - artifacts/timings/train-${key}.json

  evaluate:
    foreach: ${models}
    do:
      cmd: python -m pipeline.classify.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate
        - artifacts/data/validation.parquet
        - artifacts/data/test.parquet
        - models/${key}
      params: [ensembles]
      outs:
        - artifacts/evaluations/${key}
        - artifacts/timings/evaluate-${key}.json

  report:
    desc: Compare the models.
    cmd: python -m pipeline.classify.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/data
      - artifacts/inputs
      - artifacts/evaluations
      - artifacts/timings
    params: [dataset, inputs, models]
    outs:
      - reports/report.md: {cache: false}
      - reports/report.html: {cache: false}
      - reports/figures: {cache: false}
      - reports/metrics.json: {cache: false}
      - reports/seeds.json: {cache: false}
      - reports/verdict.json: {cache: false}
      - reports/environment.json: {cache: false}
      - reports/curves.csv: {cache: false}
      - reports/table.csv: {cache: false}
      - reports/table.tex: {cache: false}

  track:
    desc: Make MLflow agree with the results above.
    cmd: python -m pipeline.classify.track
    always_changed: true
    deps: [reports/metrics.json]

metrics:
  - reports/metrics.json

plots:
  - Validation accuracy:
      template: reports/figures/curves.vega.json
      x: epoch
      y: {reports/curves.csv: validation_accuracy}
  - Validation loss:
      template: reports/figures/curves.vega.json
      x: epoch
      y: {reports/curves.csv: validation_loss}
  - Training loss:
      template: reports/figures/curves.vega.json
      x: epoch
      y: {reports/curves.csv: train_loss}
