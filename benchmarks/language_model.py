"""The language model's training speed beside PyTorch's, on the same model and one core."""

import statistics

import numpy as np

WORDS, UNITS, BATCH, STEPS, COUNT = 10_000, 256, 24, 32, 16
FLOPS = 6 * UNITS * (WORDS + 8 * UNITS)  # for each token, forward and backward


def rnnlab(stream):
    from pipeline.language_model.network import LanguageNetwork
    from pipeline.language_model.params import LanguageModelSettings
    from pipeline.nets import backend
    from pipeline.runtime import cores
    from pipeline.training.keras_learner import KerasLearner

    cores.dedicate(1)
    backend.start(0)
    sizes = {"embedding": UNITS, "units": UNITS, "batch_size": BATCH}
    settings = LanguageModelSettings(cell="lstm", tied=True, dropout=0.3, clip=0.5, **sizes)
    learner = KerasLearner(LanguageNetwork(settings, np.ones(WORDS)), settings)
    batches = [(ids[:, :-1].copy(), ids[:, 1:].copy()) for ids in stream]
    return lambda: learner.train(batches, np.full(COUNT, 1e-3, np.float32), True)


def pytorch(stream):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    parts = (
        nn.Embedding(WORDS, UNITS),
        nn.LSTM(UNITS, UNITS),
        nn.Linear(UNITS, WORDS),
        nn.Dropout(0.3),
    )
    embedding, lstm, output, dropout = model = nn.ModuleList(parts)
    embedding.weight = output.weight
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def run():
        state = None
        for ids in torch.from_numpy(stream).long():
            optimizer.zero_grad()
            features, state = lstm(dropout(embedding(ids.T[:-1])), state)
            scores = output(dropout(features)).flatten(0, 1)
            nn.functional.cross_entropy(scores, ids.T[1:].flatten()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            state = tuple(part.detach() for part in state)

    return run


def job(name):
    # Word frequencies follow Zipf's law.
    ids = WORDS ** np.random.default_rng(0).random((COUNT, BATCH, STEPS + 1))
    return {"rnnlab": rnnlab, "pytorch": pytorch}[name](ids.astype(np.int32))


def main():
    from common import ratios, rounds, spread
    from peers import hire, sgemm_rate

    workers = hire(["rnnlab", "pytorch"])
    for name, worker in workers.items():
        worker.send(job="language_model:job", name=name).answer()
    rates = rounds({name: [w] for name, w in workers.items()}, COUNT * BATCH * STEPS).values()
    ours, theirs = map(statistics.median, rates)
    print(f"Words a second: rnnlab {ours:,.0f}, PyTorch {theirs:,.0f}.")
    print(f"Ratio: {spread(ratios(*rates))}")
    print(f"rnnlab runs at {ours * FLOPS / sgemm_rate():.0%} of the sgemm rate.")


if __name__ == "__main__":
    main()
