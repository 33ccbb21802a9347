"""Using a trained network. Only `evaluate` needs torchmetrics, and nothing here needs Lightning."""
