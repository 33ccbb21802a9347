seed: 0
loss: bce
test: true
data:
  root: null
  mirrors: null
  path: table.csv
  batch_size: auto
  augment: 0.0
  upstrokes: 0.0
  fold: null
  folds: 5
  name: csv
  label: null
  header: null
  decimal: null
early_stopping:
  patience: null
trainer:
  max_epochs: 4
  max_steps: -1
  accelerator: auto
  devices: 1
  precision: 32-true
  gradient_clip_val: null
  limit_train_batches: 1.0
  check_val_every_n_epoch: 1
  log_every_n_steps: 50
  enable_progress_bar: true
  threads: auto
  cuda_graph: false
model:
  name: logreg
  hidden: 3
  activation: sigmoid
  _target_: null
  code: 5
optimizer:
  name: adamw
  lr: 0.02
  betas:
  - 0.9
  - 0.95
  weight_decay: 0.05
schedule:
  name: linear
  warmup: 0.05
logger:
  _target_: null
