"""Layers, losses and backpropagation. Imports torch alone.

Samples are columns, and every tensor leads with a trial axis: inputs are [trials, features, samples].
Inputs and targets that all trials share have 1 in place of `trials`.
"""
