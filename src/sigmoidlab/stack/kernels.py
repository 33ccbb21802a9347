"""The operations whose plain spelling is slow or uneven on some device. Each equals its last line."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from sigmoidlab.models.losses import Loss

# torch multiplies float32 matrices with MKL, which runs at half speed on recent AMD processors.
# It also ships oneDNN, which does not, and whose larger cost per call pays off from about this size.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
LARGE_PRODUCT = 1_000_000  # multiplications


class Compressed(NamedTuple):
    """A matrix without its zeros, row after row."""

    columns: Tensor
    values: Tensor
    row_starts: Tensor

    def times(self, dense: Tensor) -> Tensor:
        """A row of the product is a weighted sum of a few of `dense`'s rows: a bag of embeddings."""
        return torch.nn.functional.embedding_bag(
            self.columns,
            dense,
            self.row_starts,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


class Sparse(NamedTuple):
    """A minibatch X that is mostly zeros, as MNIST is: X and Xᵀ for each stream."""

    by_sample: list[Compressed]
    by_feature: list[Compressed]


def compress(pixels: Tensor, scale: Tensor) -> tuple[list[Compressed], list[Compressed]]:
    """Each of the matrices `pixels` [count, rows, columns] times `scale`, and each one's transpose.

    They are converted together, as the blocks of one diagonal matrix, so that this is a few long calls.
    """
    count, rows, columns = pixels.shape
    values = pixels.numpy().ravel()
    places = np.flatnonzero(values != 0)
    kept = values.take(places) * scale.numpy()
    starts = np.searchsorted(places, np.arange(count * rows + 1) * columns).astype(np.int32)
    sizes = np.diff(starts[::rows])
    block = np.repeat(np.arange(count, dtype=np.int32), sizes)
    within = places.astype(np.int32)
    within -= within // columns * columns
    turned = csr_array((kept, within + block * columns, starts), (count * rows, count * columns)).tocsc()

    def split(indices: np.ndarray, data: np.ndarray, pointers: np.ndarray, side: int) -> list[Compressed]:
        own = (
            np.column_stack([pointers[:-1].reshape(count, side), pointers[side::side]])
            - pointers[:-1:side, None]
        )
        pieces = (torch.from_numpy(array).split(sizes.tolist()) for array in (indices, data))
        return list(map(Compressed, *pieces, torch.from_numpy(own)))

    return split(within, kept, starts, rows), split(
        turned.indices - block * rows, turned.data, turned.indptr, columns
    )


def product(a: Tensor | Sparse, b: Tensor | Sparse) -> Tensor:
    """Each trial's matrix product."""
    if isinstance(a, Sparse):
        assert isinstance(b, Tensor)
        return _sparse_product(a.by_sample, b)
    if isinstance(b, Sparse):
        return _sparse_product(b.by_feature, a.mT).mT
    *trials, m, k = a.shape
    if m * k * b.shape[-1] >= LARGE_PRODUCT and _HAS_ONEDNN and a.is_cpu and a.dtype == torch.float32:
        if not trials:
            return _onednn(a, b)
        return torch.stack([_onednn(a[t % len(a)], b[t % len(b)]) for t in range(max(len(a), len(b)))])
    if k == 1:  # on a GPU, torch would build a kernel for this product, which needs a C compiler
        return a * b
    if not trials:
        return torch.mm(a, b)
    if len(a) != len(b):
        a, b = (one.expand(max(len(a), len(b)), -1, -1) for one in (a, b))
    return torch.bmm(a, b)


def affine(x: Tensor | Sparse, w: Tensor, b: Tensor) -> Tensor:
    if isinstance(x, Tensor) and not x.is_cpu:  # one call in place of two
        return torch.baddbmm(b, x if len(x) == len(w) else x.expand(len(w), -1, -1), w)
    return product(x, w).add_(b)


def sigmoid(z: Tensor) -> Tensor:
    # On a CPU, torch rounds the last few numbers of a tensor differently from the rest. A trial's result
    # would depend on its place in the stack, which a resume may change.
    if z.is_cpu and z.ndim > 2:
        return z.neg().exp_().add_(1).reciprocal_()
    return z.sigmoid()


def cost(loss: Loss, z: Tensor, y: Tensor) -> Tensor:
    if loss.name == "bce" and z.is_cpu:  # torch's goes through log1p, which takes ten times as long as log
        return z.abs().neg_().exp_().add_(1).log_().add_(z.relu()).sub_(y * z).sum(-1)
    return loss.cost(z, y)


def sort(values: Tensor) -> Tensor:
    if values.is_cpu:  # NumPy's is vectorised, and some twenty times as fast
        return torch.from_numpy(np.sort(values.numpy()))
    return values.sort().values


def _sparse_product(streams: list[Compressed], b: Tensor) -> Tensor:
    if b.ndim == 2:
        return streams[0].times(b)
    return torch.stack([a.times(own) for a, own in zip(cycle(streams), b.unbind())])


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(a, b.t(), None, "none", [], "")
