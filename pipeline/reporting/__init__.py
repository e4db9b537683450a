"""Reports, built from saved results alone."""
