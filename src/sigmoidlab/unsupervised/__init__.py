"""ICA and LLE, as scikit-learn estimators. Neither needs torch."""
