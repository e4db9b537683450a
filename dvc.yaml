# The classification pipeline. Its settings are in params.yaml.
#
# No stage lists source files. `check` writes a fingerprint of the code, libraries and settings
# behind each stage, and each stage depends on its own. It also lists your data under `download`.
stages:
  check:
    desc: Validate params.yaml, and fingerprint each stage's code.
    cmd: python -P -m pipeline.stage classify.check
    always_changed: true
    outs: [artifacts/fingerprints]
    meta: {rnnlab: 3}  # the version of these stages

  download:
    desc: Fetch and verify IMDB, or read your files.
    cmd: python -P -m pipeline.stage classify.download
    deps: [artifacts/fingerprints/download]
    params: [dataset]
    outs: [artifacts/raw]

  split:
    desc: Cut splits that share no text or group.
    cmd: python -P -m pipeline.stage classify.split
    deps: [artifacts/fingerprints/split, artifacts/raw]
    params: [dataset, split]
    outs: [artifacts/data]

  vocabulary:
    foreach: ${inputs}
    do:
      cmd: python -P -m pipeline.stage classify.vocabulary ${key}
      deps:
        - artifacts/fingerprints/vocabulary-${key}
        - artifacts/data/train.parquet
      outs:
        - artifacts/inputs/${key}/words.json

  pad:
    foreach: ${inputs}
    do:
      cmd: python -P -m pipeline.stage classify.pad ${key}
      deps:
        - artifacts/fingerprints/pad-${key}
        - artifacts/data/train.parquet
        - artifacts/data/validation.parquet
        - artifacts/data/unlabelled.parquet
        - artifacts/inputs/${key}/words.json
      params:
        - inputs.${key}.pad
      outs:
        - artifacts/inputs/${key}/ids.npz
        - artifacts/inputs/${key}/summary.json

  encode:
    foreach: ${inputs}
    do:
      cmd: python -P -m pipeline.stage classify.encode ${key}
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
      cmd: python -P -m pipeline.stage classify.train ${key}
      deps:
        - artifacts/fingerprints/train-${key}
        - artifacts/data/classes.json
        - artifacts/data/train.parquet
        - artifacts/data/validation.parquet
        - artifacts/inputs/${item.input}/words.json
        - artifacts/inputs/${item.input}/ids.npz
        - artifacts/inputs/${item.input}/table.npz
      params:
        - seeds
        - models.${key}
        - inputs.${item.input}
      outs:
        - artifacts/trained/${key}

  evaluate:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage classify.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate-${key}
        - artifacts/data
        - artifacts/inputs/${item.input}/summary.json
        - artifacts/trained/${key}
      outs:
        - models/${key}
        - artifacts/evaluations/${key}

  winner:
    desc: Name the best model.
    cmd: python -P -m pipeline.stage classify.winner
    deps: [artifacts/fingerprints/winner, artifacts/evaluations]
    outs: [artifacts/winner.json]

  learning_curve:
    desc: Train the winner on fewer rows, to see whether more would pay.
    cmd: python -P -m pipeline.stage classify.learning_curve
    # winner.json has a digest of the winner's settings, data and results.
    deps: [artifacts/fingerprints/learning_curve, artifacts/winner.json]
    outs: [artifacts/learning_curve.json]

  report:
    desc: Compare the models.
    cmd: python -P -m pipeline.stage classify.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/raw
      - artifacts/data
      - artifacts/inputs
      - artifacts/evaluations
      - artifacts/learning_curve.json
    outs:
      - reports/report.md: {cache: false}
      - reports/report.html: {cache: false}
      - reports/figures: {cache: false}
      - reports/metrics.json: {cache: false}
      - reports/seeds.json: {cache: false}
      - reports/verdict.json: {cache: false}
      - reports/environment.json: {cache: false}
      - reports/curves.csv: {cache: false}
      - reports/classes.csv: {cache: false}
      - reports/table.csv: {cache: false}
      - reports/table.tex: {cache: false}
      - reports/costs.json: {cache: false, persist: true}
      - artifacts/examples.csv

  track:
    desc: Make MLflow agree with the results above.
    cmd: python -P -m pipeline.stage classify.track
    always_changed: true
    deps: [reports/metrics.json, reports/verdict.json]

metrics:
  - reports/metrics.json

plots:
  - Validation score:
      template: reports/figures/curves.vega.json
      x: epoch
      y: {reports/curves.csv: validation_score}
  - Validation loss:
      template: reports/figures/curves.vega.json
      x: epoch
      y: {reports/curves.csv: validation_loss}
  - Training loss:
      template: reports/figures/curves.vega.json
      x: epoch
      y: {reports/curves.csv: train_loss}
