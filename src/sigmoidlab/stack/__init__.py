"""The stack: many dense networks on a trial axis, trained by written-out backpropagation.

It is an accelerator. The plain engine in training/ defines the result, and tests hold the stack to it.
Activations are [trials, samples, units]. Inputs that all trials share have 1 in place of `trials`, and a
network that is large enough to fill a CPU core by itself has no trial axis at all.
"""
