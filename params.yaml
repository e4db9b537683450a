# Everything that `dvc repro` does is set here. docs/parameters.md lists every key and its default.

seeds: [0, 1, 2]  # every model trains once with each

tracking:
  experiment: rnnlab  # in MLflow; also the registered model's name

dataset:
  test: false  # also score the official test split; this retrains nothing
  unlabelled: false  # let the word vectors read 50,000 more reviews
  limit: null  # use a sample of this many reviews

verdict:
  metric: accuracy  # the one that decides; docs/report.md lists the others
  margin: 0.01  # a model shown to be within this of the best is as good

split:  # by film
  seed: 0
  validation: 0.2

# Input recipes: how text becomes ids. Each model names one.
inputs:
  words:
    vocabulary:
      tokens: mixed  # mixed | words | characters | spaces
      num_words: 30000  # ids in all; four of them are marks
      skip_top: 0  # ids below this count as unknown
      min_count: 1
      unknown: mark  # mark | drop
    pad:
      length: 1000
      side: back  # where padding goes: front | back
      cut: front  # which end of a longer text is lost
    encode:
      kind: embedding  # embedding | onehot
      dimension: 128
      start: skip_gram  # random | skip_gram (trained on the training part) | file | pretrained
      file: null  # GloVe or word2vec text, for `start: file`
      scale: 0.3  # the starting table's standard deviation; about 0.03 suits `random`
      epochs: 5
      window: 12
  ngrams:
    vocabulary: {tokens: words, num_words: 100000}
    pad: {length: 3000}
    encode: {kind: onehot}
  book_onehot:
    vocabulary: {tokens: words, num_words: 100, skip_top: 20, unknown: drop}
    pad: {length: 100, side: front, cut: front}
    encode: {kind: onehot}
  book_embedding:
    vocabulary: {tokens: words, num_words: 1000, skip_top: 20, unknown: drop}
    pad: {length: 100, side: front, cut: front}
    encode: {kind: embedding, dimension: 32}

# Also report these models' seeds as one ensemble, in a row of its own.
ensembles: []

# To add a model, add an entry. The first five take the keys under `&shared`, unless they have their
# own, and so get the same data, units, epochs and batches.
models:
  handrolled:  # plain NumPy
    <<: &shared
      input: words
      freeze_embedding: true  # a table that goes on learning does worse on unseen films
      units: 64
      readout: max
      epochs: 3
      batch_size: 32
      learning_rate: 0.01
      weight_decay: 0.05
      word_dropout: 0.1
      clip: 0.25
    cell: handrolled  # handrolled | simple_rnn | simple_gru | gru | lstm | baseline | encoder
    learning_rate: 0.003
  simple_rnn: {<<: *shared, cell: simple_rnn, learning_rate: 0.003}
  lstm: {<<: *shared, cell: lstm}
  gru: {<<: *shared, cell: gru}
  bilstm: {<<: *shared, cell: lstm, bidirectional: true}
  baseline:  # a linear SVM on n-grams
    cell: baseline
    input: ngrams
    ngrams: 3
    characters: 0
  book_handrolled:  # this and the next three are from "Do it! Deep Learning Primer", chapter 9
    <<: &book
      input: book_onehot
      units: 32
      optimizer: sgd
      learning_rate: 0.01
      epochs: 20
      batch_size: 32
      readout: last
      masking: false
      schedule: constant
      clip: null
    cell: handrolled
    truncate: 10
  book_onehot_rnn: {<<: *book, cell: simple_rnn}
  book_embedding_rnn:
    <<: [&small {input: book_embedding, units: 8, optimizer: adam, learning_rate: 0.001, epochs: 10}, *book]
    cell: simple_rnn
  book_lstm: {<<: [*small, *book], cell: lstm}
