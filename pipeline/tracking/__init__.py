"""MLflow, kept as a view of what DVC has saved."""
