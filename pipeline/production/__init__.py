"""For any task: which model answers, the registry, the gate, packaging and the server."""
