# The encoder-decoder study. docs/transduction.md explains every key.
seeds: [0, 1]
tracking:
  experiment: transduction

corpus:
  file: null  # CMUdict, unless this names a file of pairs. Paths start from this folder.
  columns: null  # [source, target], for a table with a header
  encoding: utf-8
  source_tokens: characters  # characters | spaces | words | mixed
  target_tokens: spaces
  stress: false  # keep the digits in AH0, AH1, AH2
  validation: 3000  # sources held out, but never over a tenth
  test: 12000
  seed: 0

models:
  plain:  # the decoder gets only the encoder's last state
    <<: &shared
      cell: lstm
      dropout: 0.1
      epochs: 8
      min_steps: 1500
      batch_size: 128
      learning_rate: 0.005
    units: 256
  attention:  # 128 units each way, so its decoder is 256 wide too
    <<: *shared
    units: 128
    bidirectional: true
    attention: true

beam: 5
