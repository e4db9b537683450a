# Encoder-decoders on CMUdict or your pairs. Run it with `dvc repro studies/transduction/dvc.yaml`.
stages:
  check:
    cmd: python -m pipeline.transduction.check
    always_changed: true
    outs: [artifacts/fingerprints]

  download:
    cmd: python -m pipeline.transduction.download
    deps: [artifacts/fingerprints/download]
    params: [corpus]
    outs: [artifacts/raw]

  train:
    foreach: ${models}
    do:
      cmd: python -m pipeline.transduction.train ${key}
      deps:
        - artifacts/fingerprints/train
        - artifacts/raw/train.json
        - artifacts/raw/validation.json
      params:
        - seeds
        - models.${key}
        - corpus.source_tokens
        - corpus.target_tokens
      outs:
        - models/${key}
        - artifacts/timings/train-${key}.json

  evaluate:
    foreach: ${models}
    do:
      cmd: python -m pipeline.transduction.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate
        - artifacts/raw
        - models/${key}
      params: [beam]
      outs:
        - artifacts/evaluations/${key}

  report:
    cmd: python -m pipeline.transduction.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/raw
      - artifacts/evaluations
      - artifacts/timings
    params: [corpus, models, beam]
    outs:
      - ../../reports/transduction/report.md: {cache: false}
      - ../../reports/transduction/report.html: {cache: false}
      - ../../reports/transduction/figures: {cache: false}
      - ../../reports/transduction/metrics.json: {cache: false}
      - ../../reports/transduction/seeds.json: {cache: false}
      - ../../reports/transduction/verdict.json: {cache: false}
      - ../../reports/transduction/environment.json: {cache: false}
      - ../../reports/transduction/curves.csv: {cache: false}
      - ../../reports/transduction/table.csv: {cache: false}
      - ../../reports/transduction/table.tex: {cache: false}

  track:
    cmd: python -m pipeline.transduction.track
    always_changed: true
    deps: [../../reports/transduction/metrics.json]
