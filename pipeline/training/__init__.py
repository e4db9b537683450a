"""Training that every task shares: the epochs, the Keras step, checkpoints, saved models."""
