"""A whole project: making, upgrading and verifying it, and comparing it with its past."""
