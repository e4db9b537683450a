# Named entities in tweets or your CoNLL files. Run it with `dvc repro studies/tagging/dvc.yaml`.
stages:
  check:
    cmd: python -m pipeline.tagging.check
    always_changed: true
    outs: [artifacts/fingerprints]

  download:
    cmd: python -m pipeline.tagging.download
    deps: [artifacts/fingerprints/download]
    params: [corpus]
    outs: [artifacts/raw]

  train:
    foreach: ${models}
    do:
      cmd: python -m pipeline.tagging.train ${key}
      deps:
        - artifacts/fingerprints/train
        - artifacts/raw/train.json
        - artifacts/raw/validation.json
      params:
        - seeds
        - models.${key}
      outs:
        - models/${key}
        - artifacts/timings/train-${key}.json

  evaluate:
    foreach: ${models}
    do:
      cmd: python -m pipeline.tagging.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate
        - artifacts/raw
        - models/${key}
      outs:
        - artifacts/evaluations/${key}

  report:
    cmd: python -m pipeline.tagging.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/raw
      - artifacts/evaluations
      - artifacts/timings
    params: [corpus, models]
    outs:
      - ../../reports/tagging/report.md: {cache: false}
      - ../../reports/tagging/report.html: {cache: false}
      - ../../reports/tagging/figures: {cache: false}
      - ../../reports/tagging/metrics.json: {cache: false}
      - ../../reports/tagging/seeds.json: {cache: false}
      - ../../reports/tagging/verdict.json: {cache: false}
      - ../../reports/tagging/environment.json: {cache: false}
      - ../../reports/tagging/curves.csv: {cache: false}
      - ../../reports/tagging/table.csv: {cache: false}
      - ../../reports/tagging/table.tex: {cache: false}

  track:
    cmd: python -m pipeline.tagging.track
    always_changed: true
    deps: [../../reports/tagging/metrics.json]
