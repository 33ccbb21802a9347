name: null
seed: 0
loss: cross_entropy
monitor: loss
recipe: small
engine: auto
init: null
test: true
callbacks: {}
metrics: {}
data:
  root: null
  mirrors: null
  path: table.csv
  batch_size: 32
  augment: 0.0
  upstrokes: 0.0
  fold: null
  folds: 5
  holdout: true
  positive: null
  class_weight: null
  name: csv
  label: null
  header: null
  decimal: null
  ignore: null
  categorical: null
  features: null
  form: null
  group: family
  test_path: null
early_stopping:
  patience: null
trainer:
  max_epochs: 4
  max_steps: -1
  accelerator: auto
  devices: auto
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
  one_output: true
optimizer:
  name: sgd
  lr: 0.3
  momentum: 0.9
  weight_decay: 0.0
  _target_: null
schedule:
  name: linear
  warmup: 0.05
  _target_: null
logger:
  _target_: null
