# These two sections replace those of own-data.yaml where a pretrained table suits the texts.
inputs:
  words:
    pad:
      length: 600
      cut: front  # which end of a longer text is lost
    encode:  # the model's own tokenizer, and its token table, frozen
      start: pretrained
      model: null  # a name on the Hugging Face hub, or a folder
      digest: null  # of its files; remove it when you name another model
  ngrams:
    vocabulary: {tokens: mixed, num_words: 100000}
    pad: {length: 3000}
    encode: {kind: onehot}

models:  # the networks take the keys under `&shared`, unless they have their own
  handrolled:  # plain NumPy
    <<: &shared
      input: words
      units: 128
      readout: max
      epochs: 7  # but at least min_steps, and about max_steps at most
      min_steps: 250  # `init` writes more for many classes
      max_steps: 5000
      batch_size: 32
      learning_rate: 0.005
      dropout: 0.35
      word_dropout: 0.1
      label_smoothing: 0.1
      weight_decay: 0.2
    cell: handrolled
  simple_rnn: {<<: *shared, cell: simple_rnn}
  lstm: {<<: *shared, cell: lstm}
  gru: {<<: *shared, cell: gru}
  bilstm: {<<: *shared, cell: lstm, bidirectional: true}
  baseline:  # a linear SVM on words and characters
    cell: baseline
    input: ngrams
