"""The operations whose plain spelling is slow or uneven on some device. Each equals its last line."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from sigmoidlab.models.losses import Loss

# torch multiplies float32 matrices with MKL, which runs at half speed on recent AMD processors.
# It also ships oneDNN, which does not, and whose larger cost per call pays off from about this size.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_LARGE_PRODUCT = 1_000_000  # multiplications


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
    """A minibatch X that is mostly zeros, as MNIST is."""

    by_sample: Compressed  # X
    by_feature: Compressed  # Xᵀ


def compress(pixels: Tensor, scale: Tensor) -> list[Sparse]:
    """Each of the matrices `pixels` [count, rows, columns] times `scale`.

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

    transposes = split(turned.indices - block * rows, turned.data, turned.indptr, columns)
    return list(map(Sparse, split(within, kept, starts, rows), transposes))


def product(a: Tensor, b: Tensor | Sparse) -> Tensor:
    """Each trial's matrix product. One `b` may serve all trials."""
    if isinstance(b, Sparse):
        return b.by_feature.times(a.mT).mT
    if _suits_onednn(a, b):
        if b.ndim == 2 or len(b) == 1:
            return _onednn(a, b.mT if b.ndim == 2 else b[0].mT)
        return torch.stack([_onednn(*pair) for pair in zip(a, b.mT, strict=True)])
    if a.shape[-1] == 1:  # on a GPU, torch would build a kernel for this product, which needs a C compiler
        return a * b
    return torch.mm(a, b) if a.ndim == 2 else torch.bmm(a, _for_each(b, a))


def affine(x: Tensor | Sparse, w_t: Tensor, b: Tensor) -> Tensor:
    """X Wᵀ + b. One `x` may serve all trials."""
    if isinstance(x, Sparse):
        return x.by_sample.times(w_t).add_(b)
    if not x.is_cpu:  # one call in place of two
        return torch.baddbmm(b, _for_each(x, w_t), w_t)
    if x.ndim == 3 and len(x) == 1 and _suits_onednn(x, w_t):  # the trials side by side, as one wide layer
        wide = _onednn(x[0], w_t.mT.flatten(0, 1))
        return wide.unflatten(1, (len(w_t), -1)).transpose(0, 1).contiguous().add_(b)
    return product(_for_each(x, w_t), w_t).add_(b)


def sigmoid(z: Tensor) -> Tensor:
    # On a CPU, torch rounds the last few numbers of a tensor differently from the rest. A trial's result
    # would depend on its place in the stack, which a resume may change.
    if z.is_cpu and z.ndim > 2:
        return z.neg().exp_().add_(1).reciprocal_()
    return z.sigmoid()


def softmax(z: Tensor) -> Tensor:
    if z.is_cpu:  # torch's is slow on rows as short as ten classes
        powers = (z - z.amax(-1, keepdim=True)).exp_()
        return powers.div_(powers.sum(-1, keepdim=True))
    return z.softmax(-1)


def cost(loss: Loss, z: Tensor, y: Tensor) -> Tensor:
    if loss.name == "bce" and z.is_cpu:  # torch's goes through log1p, which takes ten times as long as log
        return z.abs().neg_().exp_().add_(1).log_().add_(z.relu()).sub_(y * z).sum(-1)
    if loss.name == "cross_entropy" and z.is_cpu:
        return z.logsumexp(-1) - (y * z).sum(-1)
    return loss.cost(z, y)


def sort(values: Tensor) -> Tensor:
    if values.is_cpu:  # NumPy's is vectorised, and some twenty times as fast
        return torch.from_numpy(np.sort(values.numpy()))
    return values.sort().values


def _for_each(shared: Tensor, stacked: Tensor) -> Tensor:
    return (
        shared
        if shared.ndim == 2 or shared.shape[0] == stacked.shape[0]
        else shared.expand(len(stacked), -1, -1)
    )


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    is_large = a.shape[-2] * a.shape[-1] * b.shape[-1] >= _LARGE_PRODUCT
    return is_large and _HAS_ONEDNN and a.is_cpu and a.dtype == torch.float32


def _onednn(a: Tensor, b_t: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(a, b_t, None, "none", [], "")
