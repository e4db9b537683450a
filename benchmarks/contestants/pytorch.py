"""PyTorch. Packed sequences would leave its oneDNN path, so each direction reads padded rows.

`torch.compile` leaves the recurrent layers as they are, and measured no faster.
"""

import torch
from torch import nn

from contestants import RATE

torch.set_num_threads(1)
torch.set_flush_denormal(True)
CELLS = {"simple_rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Contestant(nn.Module):
    def __init__(self, shape):
        super().__init__()
        assert shape.layers == 1 or not shape.bidirectional
        self.shape, self.dropout = shape, nn.Dropout(shape.dropout)
        self.embedding = nn.Embedding(shape.words, shape.dimension)
        nn.init.normal_(self.embedding.weight, std=0.03)
        self.embedding.requires_grad_(not shape.frozen)
        self.ways = nn.ModuleList(
            CELLS[shape.cell](shape.dimension, shape.units, shape.layers)
            for _ in range(1 + shape.bidirectional)
        )
        self.head = nn.Linear(shape.units * len(self.ways), 1)

    def _inputs(self, ids):
        """Time-first ids for each direction, and the lengths. This is not timed."""
        ids = torch.from_numpy(ids).long()
        lengths = (ids > 0).sum(1)
        backwards = ids.gather(
            1, (lengths[:, None] - 1 - torch.arange(ids.shape[1])) % ids.shape[1]
        )
        return [ids.T.contiguous(), backwards.T.contiguous()][: len(self.ways)], lengths

    def forward(self, ways, lengths):
        summaries = []
        for layer, ids in zip(self.ways, ways, strict=True):
            states, _ = layer(self.dropout(self.embedding(ids)))
            if self.shape.readout == "max":
                summaries.append(states.masked_fill((ids == 0)[..., None], -1).max(0).values)
            else:
                summaries.append(states[lengths - 1, torch.arange(len(lengths))])
        return self.head(self.dropout(torch.cat(summaries, 1)))[:, 0]

    def prepare(self, batches):
        optimizer = torch.optim.Adam(self.parameters(), RATE, fused=True)
        batches = [(self._inputs(ids), torch.from_numpy(labels).float()) for ids, labels in batches]

        def run():
            for inputs, labels in batches:
                optimizer.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(self(*inputs), labels).backward()
                optimizer.step()

        return run

    def predictor(self, batches):
        self.eval()
        batches = [self._inputs(ids) for ids, _ in batches]
        return torch.inference_mode()(lambda: [self(*inputs).numpy() for inputs in batches])
