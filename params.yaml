seeds: [0, 1, 2]
tracking: {experiment: rnnlab}
dataset: {test: false}
split: {seed: 0}
ensembles: []
inputs:
  words:
    vocabulary: {tokens: words, num_words: 20000}
    pad: {length: 600}
    encode: {dimension: 64}
  ngrams:
    vocabulary: {tokens: words, num_words: 100000}
    pad: {length: 3000}
    encode: {kind: onehot}
  book_onehot:
    vocabulary: {tokens: words, num_words: 100, skip_top: 20, unknown: drop}
    pad: {length: 100, side: front}
    encode: {kind: onehot}
  book_embedding:
    vocabulary: {tokens: words, num_words: 1000, skip_top: 20, unknown: drop}
    pad: {length: 100, side: front}
    encode: {dimension: 32}
models:
  baseline: {cell: baseline, input: ngrams}
  handrolled:
    cell: handrolled
    input: words
    units: 64
    readout: max
    epochs: 4
    batch_size: 64
    learning_rate: 0.003
    dropout: 0.3
    word_dropout: 0.3
    naive_bayes: 0.0
  simple_rnn:
    cell: simple_rnn
    input: words
    units: 64
    readout: max
    epochs: 4
    batch_size: 64
    learning_rate: 0.003
    dropout: 0.3
    word_dropout: 0.3
    naive_bayes: 0.0
  lstm:
    cell: lstm
    input: words
    units: 64
    readout: max
    epochs: 4
    batch_size: 64
    learning_rate: 0.003
    dropout: 0.3
    word_dropout: 0.3
    naive_bayes: 0.0
