"""Text classification: one module for each stage of the root dvc.yaml, and its models."""
