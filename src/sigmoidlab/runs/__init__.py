"""The run folder and its formats. Needs no Lightning."""
