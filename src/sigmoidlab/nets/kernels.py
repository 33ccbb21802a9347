"""The two operations whose plain spelling is slow or uneven on a CPU. Each equals its last line."""

import torch
from torch import Tensor

# torch multiplies float32 matrices with MKL, which runs at half speed on recent AMD processors.
# It also ships oneDNN, which does not, and whose larger cost per call pays off from about this size.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_ONEDNN_FROM_MULTIPLICATIONS = 1_000_000
_VECTOR_LENGTH = 32
_ONE_THREADS_SHARE = 32_768  # torch splits no smaller operation among threads


def product(a: Tensor, b: Tensor) -> Tensor:
    """Each trial's matrix product: [trials, m, k] times [trials or 1, k, n] gives [trials, m, n]."""
    trials, m, k = a.shape
    streams, _, n = b.shape
    if m * k * n >= _ONEDNN_FROM_MULTIPLICATIONS and _HAS_ONEDNN and a.is_cpu and a.dtype == torch.float32:
        if not a.is_contiguous() and m > n:  # oneDNN copies a transposed `a`; (bᵀ aᵀ)ᵀ copies less
            return product(b.mT.expand(trials, -1, -1).contiguous(), a.mT).mT.contiguous()
        if streams == 1:
            return _onednn(a, b[0])
        return torch.stack([_onednn(*pair) for pair in zip(a, b, strict=True)])
    return torch.bmm(a, b if streams == trials else b.expand(trials, -1, -1))


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(a, b.t(), None, "none", [], "")


def sigmoid_(z: Tensor) -> Tensor:
    """σ(z) in place, rounded alike for any height of stack and any number of threads."""
    # What is left of a thread's share after its last whole vector goes through another exp().
    if z.is_cpu and (z.shape[1] * z.shape[2] % _VECTOR_LENGTH or z.numel() > _ONE_THREADS_SHARE):
        for trial in z:
            for piece in trial.view(-1).split(_ONE_THREADS_SHARE):
                piece.sigmoid_()
        return z
    return z.sigmoid_()
