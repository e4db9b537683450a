# A larger recipe for IMDB, with no data but IMDB's own. docs/performance.md has its scores.
# It needs the official archive, for its unlabelled and test reviews.

seeds: [0]  # a second seed runs beside the first, on two cores

tracking:
  experiment: imdb-best

dataset:
  test: true
  unlabelled: true  # the word vectors read these, less any that stand in validation or test

verdict:
  metric: accuracy

split:
  seed: 0
  validation: 0.05  # the recipe is fixed, so nearly all the reviews train

inputs:
  words:
    vocabulary: {tokens: mixed, num_words: 100000}
    pad: {length: 1000}
    encode: {dimension: 256, start: skip_gram, scale: 1.0, epochs: 8, window: 12}
  ngrams:
    vocabulary: {tokens: words, num_words: 100000}
    pad: {length: 3000}
    encode: {kind: onehot}

ensembles: []

models:
  bilstm:
    cell: lstm
    bidirectional: true
    input: words
    freeze_embedding: true  # a table that goes on learning does worse on unseen films
    units: 256
    readout: max
    epochs: 20
    batch_size: 32
    learning_rate: 0.0015
    dropout: 0.4
    word_dropout: 0.3
  baseline:
    cell: baseline
    input: ngrams
    ngrams: 3
    characters: 0
