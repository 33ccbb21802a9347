"""The LightningModule, optimizers, metrics and callbacks."""
