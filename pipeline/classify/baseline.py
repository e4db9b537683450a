"""Logistic regression on naive-Bayes-weighted n-grams (Wang and Manning, 2012)."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pipeline.classify import ngrams
from pipeline.classify.inputs import Encoded
from pipeline.classify.params import Baseline
from pipeline.errors import UserError
from pipeline.files import Arrays
from pipeline.training.loop import Job

MOST_WEIGHTS = 20_000_000
MOST_NGRAMS = 2_000_000


def fit_baseline(settings: Baseline, data: Encoded, job: Job) -> Arrays:
    """One regression for each class against the others; for two classes, just one."""
    texts, labels = data.train.texts, data.train.labels
    known = ngrams.common(
        texts, settings.ngrams, settings.min_count, min(MOST_NGRAMS, MOST_WEIGHTS // data.outputs)
    )
    if not len(known):
        raise UserError("no n-gram is frequent enough. In params.yaml, lower its min_count.")
    present = ngrams.presence(texts, settings.ngrams, known)
    kernel = ngrams.log_ratios(present, labels, len(data.classes))
    bias = np.zeros(data.outputs, np.float32)
    warnings.simplefilter("ignore", ConvergenceWarning)  # float32 ends its line search early
    for column in range(data.outputs):
        # In pieces, since indexing widens the indices to eight bytes each.
        pieces = [kernel[piece, column] for piece in np.array_split(present.indices, 16)]
        weighted = sparse.csr_array(
            (np.concatenate(pieces), present.indices, present.indptr), present.shape
        )
        del pieces
        target = labels == (1 if data.outputs == 1 else column)
        regression = LogisticRegression(C=settings.strength, max_iter=300).fit(weighted, target)
        kernel[:, column] *= regression.coef_[0]
        bias[column] = regression.intercept_[0]
        job.on_progress((column + 1) / data.outputs)
    return {"ngrams": known, "head.kernel": kernel, "head.bias": bias}
