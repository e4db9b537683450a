# Named entities in tweets or your CoNLL files. Run it with `dvc repro studies/tagging/dvc.yaml`.
stages:
  check:
    cmd: python -P -m pipeline.stage tagging.check
    always_changed: true
    outs: [artifacts/fingerprints]
    meta: {rnnlab: 3}  # the version of these stages

  download:
    cmd: python -P -m pipeline.stage tagging.download
    deps: [artifacts/fingerprints/download]
    params: [corpus]
    outs: [artifacts/raw]

  train:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage tagging.train ${key}
      deps:
        - artifacts/fingerprints/train-${key}
        - artifacts/raw/train.json
        - artifacts/raw/validation.json
      params:
        - seeds
        - models.${key}
      outs:
        - artifacts/trained/${key}

  evaluate:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage tagging.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate-${key}
        - artifacts/raw
        - artifacts/trained/${key}
      outs:
        - models/${key}
        - artifacts/evaluations/${key}

  report:
    cmd: python -P -m pipeline.stage tagging.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/raw
      - artifacts/evaluations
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
      - ../../reports/tagging/costs.json: {cache: false, persist: true}
      - artifacts/examples.csv

  track:
    cmd: python -P -m pipeline.stage tagging.track
    always_changed: true
    deps: [../../reports/tagging/metrics.json, ../../reports/tagging/verdict.json]
