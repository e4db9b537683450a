# Everything that `dvc repro` does is set here. rnnlab's docs/parameters.md lists every key.

seeds: [0, 1, 2]  # every model trains once with each

tracking:
  experiment: rnnlab  # in MLflow; also the registered model's name

dataset:
  file: null  # CSV, TSV, JSON Lines, Parquet, xlsx, or a folder per class
  test_file: null  # without one, a test split is cut
  text_column: text
  label_column: label
  encoding: utf-8
  test: true  # score the test split; it never chooses anything
  unlabelled: false  # let word vectors read the rows that have no label
  limit: null  # use a sample of this many rows

split:
  seed: 0
  validation: 0.1
  test: 0.1

# Input recipes: how text becomes ids. Each model names one.
inputs:
  words:
    vocabulary:
      tokens: mixed  # words, but characters for Chinese, Japanese, Korean and Thai
      num_words: 30000
      min_count: 2  # rarer tokens are unknown
    pad:
      length: 600
      cut: front  # which end of a longer text is lost
    encode:
      kind: embedding
      dimension: 128
      start: random  # random | skip_gram | file
      file: null  # GloVe or word2vec text, for `start: file`
      scale: 0.3

# Also report these models' seeds as one ensemble, in a row of its own.
ensembles: []

# A model trains for `epochs`, or for as many more as it takes to reach `min_steps`.
models:
  handrolled:  # plain NumPy
    cell: handrolled
    input: words
    units: 128
    readout: max
    epochs: 4
    min_steps: 2500
    batch_size: 64
    learning_rate: 0.003
    dropout: 0.3
    word_dropout: 0.15
    clip: 1.0
  simple_rnn:
    cell: simple_rnn
    input: words
    units: 128
    readout: max
    epochs: 4
    min_steps: 2500
    batch_size: 64
    learning_rate: 0.003
    dropout: 0.3
    word_dropout: 0.15
    clip: 1.0
  lstm:
    cell: lstm
    input: words
    units: 128
    readout: max
    epochs: 4
    min_steps: 2500
    batch_size: 64
    learning_rate: 0.006
    dropout: 0.3
    word_dropout: 0.15
    clip: 1.0
  gru:
    cell: gru
    input: words
    units: 128
    readout: max
    epochs: 4
    min_steps: 2500
    batch_size: 64
    learning_rate: 0.006
    dropout: 0.3
    word_dropout: 0.15
    clip: 1.0
  bilstm:
    cell: lstm
    bidirectional: true
    input: words
    units: 128
    readout: max
    epochs: 4
    min_steps: 2500
    batch_size: 64
    learning_rate: 0.006
    dropout: 0.3
    word_dropout: 0.15
    clip: 1.0
  baseline:  # logistic regression on naive-Bayes-weighted n-grams
    cell: baseline
    input: words
    ngrams: 3
    strength: 1.0
