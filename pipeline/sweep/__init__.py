"""Tuning the classifiers, each with the same effort."""
