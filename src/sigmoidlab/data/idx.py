"""The IDX format of MNIST's files: two zero bytes, a type, the number of sizes, the sizes, the numbers."""

import math

import numpy as np

from sigmoidlab.errors import UserError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def parse_idx(content: bytes, name: str) -> np.ndarray:
    if len(content) < 8 or content[:2] != b"\0\0" or content[2] not in _TYPES:
        raise UserError(f"{name} is not an IDX file. Check the path.")
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    expected = start + math.prod(shape) * dtype.itemsize
    if len(content) != expected:
        raise UserError(
            f"{name} has {len(content):,} bytes where its header promises {expected:,}. Get it again."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
