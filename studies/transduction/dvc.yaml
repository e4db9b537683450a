# Encoder-decoders on CMUdict or your pairs. Run it with `dvc repro studies/transduction/dvc.yaml`.
stages:
  check:
    cmd: python -P -m pipeline.stage transduction.check
    always_changed: true
    outs: [artifacts/fingerprints]
    meta: {rnnlab: 3}  # the version of these stages

  download:
    cmd: python -P -m pipeline.stage transduction.download
    deps: [artifacts/fingerprints/download]
    params: [corpus]
    outs: [artifacts/raw]

  train:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage transduction.train ${key}
      deps:
        - artifacts/fingerprints/train-${key}
        - artifacts/raw/train.json
        - artifacts/raw/validation.json
      params:
        - seeds
        - models.${key}
        - corpus.source_tokens
        - corpus.target_tokens
      outs:
        - artifacts/trained/${key}

  evaluate:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage transduction.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate-${key}
        - artifacts/raw
        - artifacts/trained/${key}
      params: [beam]
      outs:
        - models/${key}
        - artifacts/evaluations/${key}

  report:
    cmd: python -P -m pipeline.stage transduction.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/raw
      - artifacts/evaluations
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
      - ../../reports/transduction/costs.json: {cache: false, persist: true}
      - artifacts/examples.csv

  track:
    cmd: python -P -m pipeline.stage transduction.track
    always_changed: true
    deps: [../../reports/transduction/metrics.json, ../../reports/transduction/verdict.json]
