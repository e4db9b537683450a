"""What the stages of all four tasks have in common."""
