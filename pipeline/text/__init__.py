"""From files and raw text to batches of ids."""
