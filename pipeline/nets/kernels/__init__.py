"""Fused CPU kernels in Numba. Nothing here imports TensorFlow."""
