"""Locally linear embedding (Roweis and Saul): few coordinates in which each point is still the same blend of
its neighbours."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

_NUMBERS_AT_ONCE = 2_000_000
_DENSE_BELOW = 100  # points


class LLE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Sets `embedding_`, whose columns have length 1 and their largest entry positive.

    Identical points count once. Pieces that no neighbours connect are embedded each on its own, and laid side
    by side along the first axis; `piece_` says to which each point belongs.
    """

    def __init__(self, n_components: int = 2, *, n_neighbors: int = 10, reg: float = 1e-3) -> None:
        self.n_components, self.n_neighbors, self.reg = n_components, n_neighbors, reg

    def fit(self, X: Any, y: None = None) -> Self:
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        check_scalar(self.n_components, "n_components", Integral, min_val=1, max_val=x.shape[1])
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(self.reg, "reg", Real, min_val=0, include_boundaries="neither")
        # A point's twin would explain it fully, and cut it off from its real neighbours.
        _, first, copy_of = np.unique(
            [hash((row + 0.0).tobytes()) for row in x], return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        self._points, copy_of = x[first[order]], np.argsort(order)[copy_of]
        count = len(self._points)
        if count < 2:
            raise ValueError("All points are the same, so there is nothing to embed.")

        self._finder = NearestNeighbors(n_neighbors=min(self.n_neighbors, count - 1)).fit(self._points)
        neighbours = self._finder.kneighbors(return_distance=False)
        starts = np.arange(count + 1) * neighbours.shape[1]
        w = sparse.csr_array(
            (self._weights(self._points, neighbours).ravel(), neighbours.ravel(), starts), (count, count)
        )
        pieces, piece = connected_components(w, directed=False)
        if pieces > 1:
            message = f"The neighbour graph has {pieces} pieces, laid side by side. Try more neighbours."
            warnings.warn(message, stacklevel=2)

        self._coordinates, edge = np.zeros((count, self.n_components)), 0.0
        for members in np.split(np.argsort(piece, kind="stable"), np.bincount(piece).cumsum()[:-1]):
            own = _flattest(w[members][:, members], self.n_components) * np.sqrt(len(members) / count)
            if pieces > 1:
                own[:, 0] += edge - own[:, 0].min()
                edge = own[:, 0].max() + count**-0.5
            self._coordinates[members, : own.shape[1]] = own
        self.embedding_, self.piece_ = self._coordinates[copy_of], piece[copy_of]
        self._n_features_out = self.n_components
        return self

    def fit_transform(self, X: Any, y: None = None) -> np.ndarray:
        return self.fit(X).embedding_

    def transform(self, X: Any) -> np.ndarray:
        """A new point is the same blend of its neighbours' coordinates. A known point keeps its own."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        neighbours = self._finder.kneighbors(x, return_distance=False)
        blended = np.einsum("nk,nkd->nd", self._weights(x, neighbours), self._coordinates[neighbours])
        known = (x == self._points[neighbours[:, 0]]).all(1, keepdims=True)
        return np.where(known, self._coordinates[neighbours[:, 0]], blended)

    def _weights(self, x: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """For each row, the weights summing to 1 with which its neighbours rebuild it best."""
        k, weights = neighbours.shape[1], np.empty(neighbours.shape)
        size = max(1, _NUMBERS_AT_ONCE // (k * max(k, x.shape[1])))
        for rows in (slice(start, start + size) for start in range(0, len(x), size)):
            offsets = self._points[neighbours[rows]] - x[rows, None]
            gram = offsets @ offsets.transpose(0, 2, 1)
            trace = np.trace(gram, axis1=1, axis2=2)
            gram += self.reg * np.where(trace > 0, trace, 1)[:, None, None] * np.eye(k)
            weights[rows] = np.linalg.solve(gram, np.ones((k, 1)))[..., 0]
        return weights / weights.sum(1, keepdims=True)


def _flattest(w: sparse.csr_array, count: int) -> np.ndarray:
    """The eigenvectors of M = (I − W)ᵀ (I − W) with the least eigenvalues, after the constant one."""
    size = w.shape[0]
    residual = (sparse.eye_array(size) - w).tocsc()
    if size < max(_DENSE_BELOW, 4 * count):
        m = (residual.T @ residual).toarray()
        vectors = np.linalg.eigh(m + (np.trace(m) + 1) / size)[1][
            :, : min(count, size - 1)
        ]  # the constant goes last
    else:
        solve = _solver(residual)

        def inverse(vector: np.ndarray) -> np.ndarray:
            solved = solve(vector - vector.mean())
            return solved - solved.mean()

        start = np.random.RandomState(0).normal(size=size)
        vectors = eigsh(LinearOperator((size, size), inverse, dtype=float), count, v0=start, tol=1e-9)[1][
            :, ::-1
        ]
    return vectors * np.sign(vectors[np.abs(vectors).argmax(0), range(vectors.shape[1])])


def _solver(residual: sparse.csc_array) -> Callable[[np.ndarray], np.ndarray]:
    """Solves M x = b for a b of mean 0, where M = Rᵀ R and R is `residual`."""
    size = residual.shape[0]
    # An order that suits a symmetric pattern, and little pivoting, keep the factors several times sparser.
    factorise = partial(splu, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True})
    _, group = connected_components(residual, connection="strong")
    rows, columns = residual.nonzero()
    closed = np.setdiff1d(group, group[rows[group[rows] != group[columns]]])  # no neighbour lies outside
    if len(closed) > 1:  # each such group makes R singular once more, so M itself is shifted and factorised
        shifted = residual.T @ residual + 1e-13 * sparse.eye_array(size)
        return factorise(shifted.tocsc(), diag_pivot_thresh=0).solve

    # R is far sparser than M. It is blind only to constants, which pinning one well-connected point cures.
    pin = np.zeros(size)
    pin[(np.bincount(columns) * (group == closed[0])).argmax()] = 1
    factors = factorise((residual + sparse.diags_array(pin)).tocsc(), diag_pivot_thresh=0.001)
    unreachable = factors.solve(pin, "T")  # R x is always at right angles to this
    unreachable /= np.linalg.norm(unreachable)

    def solve(b: np.ndarray) -> np.ndarray:
        y = factors.solve(b, "T")
        return factors.solve(y - (y @ unreachable) * unreachable)

    return solve
