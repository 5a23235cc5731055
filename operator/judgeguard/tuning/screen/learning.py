"""The weights and the cluster centres of a head, by scikit-learn. No other module imports that, or numpy."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from judgeguard.api.spec.screen import Head, Neighbourhood, pack_direction
from judgeguard.judge.screen.pieces import is_read_whole
from judgeguard.tuning.screen.specimens import Specimen

FOLDS = 5
CENTRES = 8
# So that no centre is the embedding of one case, from which its text could be worked out.
MIN_CLUSTER = 2
# The inverse of the penalty on the weights, for vectors that are scaled to a variance of 1 in all.
LOOSENESS = 30
Matrix = NDArray[np.float64]


def learn(specimens: Sequence[Specimen]) -> Head:
    """A head that decides nothing yet, as its cut-offs are not set."""
    compliant, violating = ([each for each in specimens if each.violating == side] for side in (False, True))
    # Every piece of a compliant text is compliant, but nothing says which piece of a violating text is at fault.
    harmless = np.array([vector for each in compliant for vector in each.vectors], dtype=float)
    harmful = np.array([_whole(each) for each in violating])
    # Each case counts the same however many pieces it has, and so does each class.
    shares = [1 / len(each.vectors) / len(compliant) for each in compliant for _ in each.vectors]
    weights = np.array(shares + [1 / len(violating)] * len(violating))
    rows = np.vstack([harmless, harmful])
    # Some models put all texts close together, which must not act as a heavier penalty.
    mean = np.average(rows, axis=0, weights=weights)
    spread = float(np.sqrt(np.average(((rows - mean) ** 2).sum(axis=1), weights=weights))) + 1e-6
    labels = [False] * len(harmless) + [True] * len(harmful)
    model = LogisticRegression(C=LOOSENESS, max_iter=1000)
    model.fit((rows - mean) / spread, labels, sample_weight=weights * len(specimens) / 2)
    slope = model.coef_[0] / spread
    return Head(
        weights=pack_direction(slope.tolist() if slope.any() else rows[0].tolist()),
        scale=round(float(np.linalg.norm(slope)), 4),
        bias=round(float(model.intercept_[0] - slope @ mean), 4),
        compliant=_neighbourhood(harmless),
        violating=_neighbourhood(harmful),
    )


def folds(specimens: Sequence[Specimen], groups: Sequence[int]) -> Iterator[tuple[list[Specimen], list[Specimen]]]:
    """What to learn from and what to try it on, with each group on one side. There must be FOLDS groups."""
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    for known, unseen in splitter.split(groups, [each.violating for each in specimens], groups):
        yield [specimens[index] for index in known], [specimens[index] for index in unseen]


def _whole(specimen: Specimen) -> Matrix:
    vectors = np.array(specimen.vectors[:1] if is_read_whole(specimen.case.content) else specimen.vectors, dtype=float)
    total: Matrix = vectors.sum(axis=0)
    return total / (float(np.linalg.norm(total)) or 1)


def _neighbourhood(rows: Matrix) -> Neighbourhood:
    clusters = KMeans(max(1, min(CENTRES, len(rows) // (2 * MIN_CLUSTER))), n_init=3, random_state=0)
    with warnings.catch_warnings():
        # Where texts repeat, it finds fewer clusters than it was asked for, and those are enough.
        warnings.simplefilter("ignore", ConvergenceWarning)
        sizes = np.bincount(clusters.fit_predict(rows), minlength=clusters.n_clusters)
    kept = clusters.cluster_centers_[(sizes >= min(MIN_CLUSTER, len(rows)))]
    centres = [centre for centre in kept if centre.any()] or rows[:1]
    return Neighbourhood(centres=[pack_direction(centre.tolist()) for centre in centres], min_similarity=-1)
