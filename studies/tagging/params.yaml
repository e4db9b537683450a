# The tagging study. docs/tagging.md explains every key.
seeds: [0, 1, 2]
tracking:
  experiment: tagging

corpus:
  # The Broad Twitter Corpus, unless `train` names a CoNLL-style file. Paths start from this
  # folder. Without the other two files, the last tenths of the training file stand in.
  train: null
  validation: null
  test: null
  encoding: utf-8

encode:
  start: random  # or pretrained, to add the frozen token table of `model`
  model: null  # such as sentence-transformers/all-MiniLM-L6-v2, or a folder

models:
  baseline:  # each word's most frequent tag
    cell: baseline
  simple_rnn:
    <<: &shared
      units: 128
      letter_units: 64
      dropout: 0.5
      word_dropout: 0.6
      weight_decay: 0.5
      outside_penalty: 1.0
      epochs: 6
      min_steps: 1000
      batch_size: 32
      learning_rate: 0.005
    cell: simple_rnn
  gru: {<<: *shared, cell: gru}
  lstm: {<<: *shared, cell: lstm}
  bilstm: {<<: *shared, cell: lstm, bidirectional: true}
  bilstm_stacked: {<<: *shared, cell: lstm, bidirectional: true, layers: 2}
