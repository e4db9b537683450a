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

encode:  # the networks also read each token's vector from this frozen table
  start: pretrained  # or random, with `model: null`, to do without
  model: sentence-transformers/all-MiniLM-L6-v2  # on the Hugging Face hub, or a folder
  digest: 0282115b214a838faa00c4d7b763e7cd351cc372906ec55a638c11f78838791f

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
