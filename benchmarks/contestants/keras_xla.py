"""Keras with `jit_compile` and many steps an execution."""

from contestants import keras_stock


class Contestant(keras_stock.Contestant):
    xla = True
