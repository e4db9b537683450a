"""A trained classifier in a form that runs without rnnlab: Keras or ONNX."""
