"""Recurrent networks: the kernels, Keras layers over them, and one written out by hand."""
