"""The plain engine: the LightningModule and its metrics, and the run's record, which the stack shares."""
