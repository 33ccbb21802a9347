"""The two operations whose plain spelling is slow or uneven on a CPU. Each equals its last line."""

import torch
from torch import Tensor

# torch multiplies float32 matrices with MKL, which runs at half speed on recent AMD processors.
# It also ships oneDNN, which does not, and whose larger cost per call pays off from about this size.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_ONEDNN_FROM_MULTIPLICATIONS = 1_000_000
_VECTOR_LENGTH = 32


def product(a: Tensor, b: Tensor) -> Tensor:
    """Each trial's matrix product: [trials, m, k] times [trials or 1, k, n] gives [trials, m, n]."""
    trials, m, k = a.shape
    large = m * k * b.shape[2] >= _ONEDNN_FROM_MULTIPLICATIONS
    if large and _HAS_ONEDNN and a.is_cpu and a.dtype == torch.float32 and a.is_contiguous():
        if len(b) == 1:
            return _onednn(a, b[0])
        return torch.stack([_onednn(*pair) for pair in zip(a, b, strict=True)])
    return torch.bmm(a, b.expand(trials, -1, -1))


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(a, b.t(), None, "none", [], "")


def sigmoid_(z: Tensor) -> Tensor:
    """σ(z) in place, rounded alike wherever a trial stands in its stack."""
    if z.is_cpu and z.shape[1] * z.shape[2] % _VECTOR_LENGTH:
        # The numbers left over after the last whole vector go through another exp().
        for trial in z:
            trial.sigmoid_()
        return z
    return z.sigmoid_()
