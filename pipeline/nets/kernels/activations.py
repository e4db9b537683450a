"""Activations on vectors, accurate to a few units in the last place. A NaN stays a NaN."""

from typing import Any

from pipeline.nets.kernels.compiler import inline
from pipeline.nets.kernels.simd import if_less, nearest, power_of_two

Vector = Any


@inline
def tanh(x: Vector) -> Vector:
    """The 13/6 rational approximation, with the coefficients that Eigen and XLA use."""
    x = if_less(x, -7.99881172, -7.99881172, x)
    x = if_less(7.99881172, x, 7.99881172, x)
    s = x * x
    p = (-2.76076847742355e-16 * s + 2.00018790482477e-13) * s - 8.60467152213735e-11
    p = ((p * s + 5.12229709037114e-08) * s + 1.48572235717979e-05) * s + 6.37261928875436e-04
    q = (1.19825839466702e-06 * s + 1.18534705686654e-04) * s + 2.26843463243900e-03
    return x * (p * s + 4.89352455891786e-03) / (q * s + 4.89352518554385e-03)


@inline
def sigmoid(x: Vector) -> Vector:
    return 0.5 * tanh(0.5 * x) + 0.5


@inline
def exp(x: Vector) -> Vector:
    """For x <= 0. Results stop at e^-60, which keeps slow subnormal numbers out of products."""
    x = if_less(x, -60.0, -60.0, x)
    whole = nearest(x * 1.4426950408889634)
    r = x - whole * 0.693359375 + whole * 2.12194440e-4  # ln 2 in two parts, the first exact
    series = (((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5
    return ((series * r + 1.0) * r + 1.0) * power_of_two(whole)
