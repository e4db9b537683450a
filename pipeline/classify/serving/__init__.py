"""Using a saved classifier: from Python, on files, over REST, and exported."""
