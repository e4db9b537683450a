# Language models on Penn Treebank or your text. Run it with `dvc repro studies/language_model/dvc.yaml`.
stages:
  check:
    cmd: python -P -m pipeline.stage language_model.check
    always_changed: true
    outs: [artifacts/fingerprints]
    meta: {rnnlab: 3}  # the version of these stages

  download:
    cmd: python -P -m pipeline.stage language_model.download
    deps: [artifacts/fingerprints/download]
    params: [corpus]
    outs: [artifacts/raw]

  vocabulary:
    cmd: python -P -m pipeline.stage language_model.vocabulary
    deps: [artifacts/fingerprints/vocabulary, artifacts/raw]
    params: [vocabulary]
    outs: [artifacts/data]

  ngram:
    cmd: python -P -m pipeline.stage language_model.ngram
    deps: [artifacts/fingerprints/ngram, artifacts/data]
    params: [ngram]
    outs: [artifacts/ngrams.npz]

  train:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage language_model.train ${key}
      deps:
        - artifacts/fingerprints/train-${key}
        - artifacts/data/lexicon.json
        - artifacts/data/train.npz
        - artifacts/data/validation.npz
      params:
        - seeds
        - models.${key}
      outs:
        - artifacts/trained/${key}

  evaluate:
    foreach: ${models}
    do:
      cmd: python -P -m pipeline.stage language_model.evaluate ${key}
      deps:
        - artifacts/fingerprints/evaluate-${key}
        - artifacts/data
        - artifacts/ngrams.npz
        - artifacts/trained/${key}
      params: [dynamic, ngram.order]
      outs:
        - models/${key}
        - artifacts/evaluations/${key}

  report:
    cmd: python -P -m pipeline.stage language_model.report
    deps:
      - artifacts/fingerprints/report
      - artifacts/data
      - artifacts/ngrams.npz
      - artifacts/evaluations
    params: [corpus, vocabulary, ngram, models]
    outs:
      - ../../reports/language_model/report.md: {cache: false}
      - ../../reports/language_model/report.html: {cache: false}
      - ../../reports/language_model/figures: {cache: false}
      - ../../reports/language_model/metrics.json: {cache: false}
      - ../../reports/language_model/seeds.json: {cache: false}
      - ../../reports/language_model/verdict.json: {cache: false}
      - ../../reports/language_model/environment.json: {cache: false}
      - ../../reports/language_model/curves.csv: {cache: false}
      - ../../reports/language_model/table.csv: {cache: false}
      - ../../reports/language_model/table.tex: {cache: false}
      - ../../reports/language_model/costs.json: {cache: false, persist: true}
      - artifacts/examples.csv

  track:
    cmd: python -P -m pipeline.stage language_model.track
    always_changed: true
    deps: [../../reports/language_model/metrics.json, ../../reports/language_model/verdict.json]
