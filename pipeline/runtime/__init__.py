"""What runs stages: the stage server, fingerprints, pinned numerics, and the cores."""
