"""Files -> tensors -> batches."""
