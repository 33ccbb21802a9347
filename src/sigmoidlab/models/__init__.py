"""The networks and their losses. They import torch alone, so they can be lifted out as they are.

Each takes a batch with a sample in each row, and returns the last layer's Z, the logits. The loss applies the
last σ, because it can then stay finite where σ(Z) rounds to 0 or 1.
"""
