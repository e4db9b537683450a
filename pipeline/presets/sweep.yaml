# What `rnnlab sweep` searches. To change it, put a sweep.yaml like this one beside params.yaml.
#
# A key is any option of a model. Its value is a range ({low, high}, with `log: true` or a `step`
# if you like; whole numbers give whole numbers) or a list of choices.
all:  # for every model that has the key, but the book's
  learning_rate: {low: 0.001, high: 0.03, log: true}
  dropout: {low: 0.0, high: 0.5, step: 0.05}
  clip: [0.25, 1.0, 5.0]
models: {}  # more keys for one model, such as `baseline: {strength: {low: 0.1, high: 10.0, log: true}}`
