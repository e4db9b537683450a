"""Encoder-decoder: one module for each stage of its dvc.yaml, and its models."""
