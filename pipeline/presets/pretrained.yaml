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

# A model trains for `epochs`, but for at least `min_steps` and at most `max_steps`.
models:
  handrolled:  # plain NumPy; all five networks take the keys under `&shared`, unless they have their own
    <<: &shared
      input: words
      units: 128
      readout: max
      epochs: 6
      min_steps: 600
      max_steps: 8000
      batch_size: 32
      learning_rate: 0.004
      dropout: 0.3
      word_dropout: 0.1
      label_smoothing: 0.05
    cell: handrolled
    learning_rate: 0.002
  simple_rnn: {<<: *shared, cell: simple_rnn, learning_rate: 0.002}
  lstm: {<<: *shared, cell: lstm}
  gru: {<<: *shared, cell: gru}
  bilstm: {<<: *shared, cell: lstm, bidirectional: true}
  baseline:  # a linear SVM on words and characters
    cell: baseline
    input: ngrams
