"""Language modelling: one module for each stage of its dvc.yaml, and its models."""
