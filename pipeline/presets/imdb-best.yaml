seeds: [0]
dataset: {test: false, unlabelled: true}
split: {seed: 0}
ensembles: []
inputs:
  words:
    vocabulary: {tokens: mixed, num_words: 60000, min_count: 2}
    pad: {length: 1000}
    encode: {dimension: 128, start: skip_gram, scale: 1.0, epochs: 5, window: 10}
models:
  bilstm: {cell: lstm, bidirectional: true, input: words, units: 64, epochs: 4, dropout: 0.3, word_dropout: 0.2, adversarial: 5.0}
