# The language model study. docs/language-model.md explains every key.
seeds: [0]
tracking:
  experiment: language_model

corpus:
  # Penn Treebank, unless `train` names a text file with a sentence a line. Paths start from this
  # folder. Without the other two files, the last tenths of the training file stand in.
  train: null
  validation: null
  test: null
  encoding: utf-8

vocabulary:
  tokens: spaces  # spaces | words | mixed | characters
  num_words: 50000
  min_count: 1

ngram:
  order: 5
  cache: [50, 200, 1000]  # window sizes, in tokens

models:
  rnn:  # Mikolov's: one-hot words into a sigmoid Elman layer
    cell: simple_rnn
    activation: sigmoid
    units: 256
    dropout: 0.15
    rare_below: 0  # words seen fewer times share one output
    optimizer: sgd
    learning_rate: 6.0  # on a batch's mean loss
    input_rate: 16.0  # the words' own rows learn this much faster
    schedule: halving  # halve the rate once validation stalls; stop when it stalls again
    clip: 1.0
    weight_decay: 5.0e-6
    epochs: 18
    batch_size: 24
    steps: 8  # of truncated backpropagation; the state carries on
  lstm:
    cell: lstm
    embedding: 256
    units: 256
    layers: 1
    tied: true
    dropout: 0.35
    optimizer: adam
    learning_rate: 0.005
    weight_decay: 0.1
    schedule: one_cycle
    clip: 0.5
    epochs: 12
    batch_size: 24
    steps: 32

# The SGD rate of dynamic evaluation. A model that is not listed gets none.
dynamic:
  rnn: 1.5
  lstm: 0.6
