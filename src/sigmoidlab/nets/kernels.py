"""The two operations whose plain spelling is slow or uneven on a CPU. Each equals its last line."""

from functools import cache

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
        if streams == 1 and (trials == 1 or _stacking_is_exact(a.shape, n, b.is_contiguous())):
            return _onednn(a, b[0])
        return torch.stack([_onednn(*pair) for pair in zip(a, b.expand(trials, -1, -1), strict=True)])
    return torch.bmm(a, b if streams == trials else b.expand(trials, -1, -1))


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(a, b.t(), None, "none", [], "")


@cache
def _stacking_is_exact(shape: torch.Size, n: int, b_is_contiguous: bool) -> bool:
    """Some releases of oneDNN add in another order when trials share one product, changing the last bits."""
    generator = torch.Generator().manual_seed(0)
    a, b = torch.rand(shape, generator=generator), torch.rand(n, shape[2], generator=generator).t()
    b = b.contiguous() if b_is_contiguous else b
    return torch.equal(_onednn(a, b), torch.stack([_onednn(trial, b) for trial in a]))


def sigmoid_(z: Tensor) -> Tensor:
    """σ(z) in place, rounded alike for any height of stack and any number of threads."""
    # What is left of a thread's share after its last whole vector goes through another exp().
    if z.is_cpu and (z.shape[1] * z.shape[2] % _VECTOR_LENGTH or z.numel() > _ONE_THREADS_SHARE):
        for trial in z:
            for piece in trial.view(-1).split(_ONE_THREADS_SHARE):
                piece.sigmoid_()
        return z
    return z.sigmoid_()
