"""Independent component analysis: from mixtures X = A S back to the sources S."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from sigmoidlab.unsupervised.unmixing import unmix

_SPIKE = 4  # ranges beyond the range of all but a thousandth of a channel
_FLAT = 1e-11  # an eigenvalue of the correlation matrix below this is rounding


class SeparationWarning(UserWarning):
    """The data does not determine all the sources that were asked for."""


class ICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Rows are samples and columns channels, as in scikit-learn.

    The data cannot tell the sources' order, sign or scale. Here each has variance 1, the one that adds most
    variance to the channels comes first, and each column of `mixing_` has its largest entry positive.

    `n_components` keeps that many principal components first. Steps end when they fall below `tol` standard
    errors. Fitting sets `components_`, `mixing_`, `mean_`, `whitening_`, `n_iter_`, `converged_`, `gaussian_`
    (for each source) and `spikes_` (the rows that were left out of the fit).
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 200,
        tol: float = 0.12,
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.max_iter, self.tol, self.random_state = (
            n_components,
            max_iter,
            tol,
            random_state,
        )

    def fit(self, X: Any, y: None = None) -> Self:
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.n_components is not None:
            check_scalar(self.n_components, "n_components", Integral, min_val=1, max_val=x.shape[1])

        self.spikes_ = _spikes(x)
        x = np.delete(x, self.spikes_, 0) if len(self.spikes_) else x
        self.mean_ = x.mean(0)
        centred = x - self.mean_
        centred[:, np.ptp(x, 0) == 0] = 0  # its mean may be off by a rounding error
        covariance = centred.T @ centred / len(x)
        self.whitening_ = self._whitening(covariance)
        random = check_random_state(self.random_state)
        white = self.whitening_ @ _dithered(centred, random).T
        again = np.linalg.inv(np.linalg.cholesky(white @ white.T / len(x)))  # the dither's share, taken out
        found = unmix((again @ white).astype(np.float32), random, self.max_iter, self.tol)

        v = found.matrix @ again
        v /= np.linalg.norm(v, axis=1, keepdims=True)
        components, mixing = v @ self.whitening_, covariance @ self.whitening_.T @ np.linalg.inv(v)
        order = np.argsort(-np.linalg.norm(mixing, axis=0), kind="stable")
        signs = np.sign(mixing[np.abs(mixing).argmax(0), range(len(order))])
        self.components_, self.mixing_ = (components * signs[:, None])[order], (mixing * signs)[:, order]
        self.gaussian_, self.n_iter_, self.converged_ = found.gaussian[order], found.steps, found.converged
        self._n_features_out = len(order)

        if self.gaussian_.sum() > 1:
            listed = ", ".join(map(str, np.flatnonzero(self.gaussian_) + 1))
            message = (
                f"Sources {listed} (from 1) look Gaussian, so they cannot be separated from one another."
            )
            warnings.warn(message, SeparationWarning, stacklevel=2)
        if not self.converged_:
            message = (
                f"ICA has not converged in {self.max_iter} steps. Ask for fewer components, or more steps."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.components_.T

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return check_array(X) @ self.mixing_.T + self.mean_

    def _whitening(self, covariance: np.ndarray) -> np.ndarray:
        """D^(-1/2) Eᵀ, where the covariance is E D Eᵀ."""
        # Rank is judged on correlations, so that a channel in small units does not look flat.
        spread = np.sqrt(np.diag(covariance))
        unit = 1 / np.where(spread > 0, spread, np.inf)
        d, e = np.linalg.eigh(covariance * np.outer(unit, unit))
        rank, wanted = int((d > _FLAT).sum()), self.n_components or len(d)
        if rank == 0:
            raise ValueError("Every channel is constant, so there is nothing to separate.")
        if rank < wanted:
            message = f"Some channels are constant or repeat others, so there are only {rank} sources."
            warnings.warn(message, SeparationWarning, stacklevel=3)
        if wanted < rank:
            (d, e), unit = np.linalg.eigh(covariance), np.ones(len(d))
        kept = slice(-1, -1 - min(rank, wanted), -1)
        return (e[:, kept] / np.sqrt(d[kept])).T * unit


def _dithered(x: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Spreads a coarsely quantised channel over its steps. Its own few levels would pass for a source."""
    some = np.sort(x[:: max(1, len(x) // 10_000)].T.copy())
    gaps = np.diff(some)
    step, spread = np.where(gaps > 0, gaps, np.inf).min(1), some.std(1)
    coarse = (step > spread / 10_000) & (step < spread / 2)  # fewer levels than that are the signal itself
    x[:, coarse] += random.uniform(-0.5, 0.5, (len(x), coarse.sum())) * step[coarse]
    return x


def _spikes(x: np.ndarray) -> np.ndarray:
    """Rows so far out that they would own the covariance, and each take a source for itself."""
    if len(x) < 100:
        return np.array([], np.intp)
    some = x[:: max(1, len(x) // 10_000)]
    few = max(2, len(some) // 1000)
    low, high = np.sort(some.T.copy())[:, [few, -1 - few]].T
    margin = np.where(high > low, _SPIKE * (high - low), np.inf)
    return np.flatnonzero(((x < low - margin) | (x > high + margin)).any(1))
