"""What is worked out from a classifier's predictions."""
