"""What all four tasks share: their declaration, seeds side by side, evaluations and reports."""
