"""ONNX Runtime with dynamic int8 quantisation, which it has for the LSTM alone."""

from contestants import ort_float32


class Contestant(ort_float32.Contestant):
    int8 = ("LSTM",)

    def predictor(self, batches):
        return super().predictor(batches) if self.shape.cell == "lstm" else None
