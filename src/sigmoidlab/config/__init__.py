"""Hydra's edge, and the typed settings. Imports nothing heavy, so that a mistake is reported at once."""
