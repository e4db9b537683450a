# Everything that `dvc repro` does is set here. rnnlab's docs/parameters.md lists every key.

seeds: [0, 1, 2]  # every model trains once with each

tracking:
  experiment: rnnlab  # in MLflow; also the registered model's name

dataset:
  file: null
  validation_file: null  # without one, a validation split is cut
  test_file: null  # likewise
  text_column: text
  label_column: label
  target: classes  # or score, for ratings and amounts
  header: true
  label_separator: null  # between the labels of a multi-label cell
  group_column: null  # keep each user, film or thread in one split
  time_column: null  # train on the past, and judge on what follows
  encoding: utf-8
  test: true  # score a test split, and cut one if there is no test file
  unlabelled: false  # let skip-gram vectors read the rows that have no label
  limit: null  # use a sample of this many rows

split:
  seed: 0
  folds: 1  # of cross-validation; 1 is a single split
  validation: 0.1  # of a single split
  test: 0.1

verdict:
  metric: accuracy  # accuracy, macro_f1, balanced_accuracy, average_precision, roc_auc, log_loss; for scores rmse, mae, spearman
  focus: null  # the one class that matters
  margin: 0.01  # a model shown to be within this of the best is as good

decision:  # what you need of the answers; a change retrains nothing
  min_precision: null  # of the focus class
  min_recall: null
  min_accuracy: null  # the model abstains where it cannot reach this

ensembles: []  # also report these models' seeds as one ensemble

# Input recipes: how text becomes vectors. Each model names one.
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
      start: random  # random | skip_gram | file | pretrained
      file: null  # GloVe or word2vec text, for `start: file`
      scale: 0.3

models:  # the networks take the keys under `&shared`, unless they have their own
  handrolled:  # plain NumPy
    <<: &shared
      input: words
      units: 128
      readout: max
      epochs: 6  # but at least min_steps, and about max_steps at most
      min_steps: 250  # `init` writes more for many classes
      max_steps: 5000
      batch_size: 32
      learning_rate: 0.004
      dropout: 0.3
      word_dropout: 0.15
      label_smoothing: 0.05
    cell: handrolled
  simple_rnn: {<<: *shared, cell: simple_rnn}
  lstm: {<<: *shared, cell: lstm}
  gru: {<<: *shared, cell: gru}
  bilstm: {<<: *shared, cell: lstm, bidirectional: true}
  baseline:  # a linear SVM on words and characters
    cell: baseline
    input: words
