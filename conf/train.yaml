defaults:
  - _self_
  - data: mnist
  - model: mlp
  - optimizer: adamw
  - schedule: linear
  - logger: none
  - cluster: local
  - experiment: null
  - search: null
  - override hydra/launcher: stacks
  - override hydra/sweeper: stacks
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: null  # goes into the folder's name and the report's title
seed: 0  # sets weights, shuffles and augmentation, never the split
loss: auto  # bce, cross_entropy or mse; auto is bce for the MLP, and cross_entropy for other classifiers
monitor: accuracy  # or precision, recall, f1, auc, loss, log_loss: picks the best epoch, stops early and ranks a sweep
recipe: auto  # small has defaults of its own for tables and small folders; usual has those shown here
engine: auto  # plain is Lightning's Trainer; auto takes the faster stack where that can do all that is asked
init: null  # a run whose weights this one starts from
resume: null  # a folder to continue
test: true  # score the best checkpoint on the test set at the end

callbacks: {}  # +callbacks.NAME._target_=module.Class, with its arguments beside it
metrics: {}  # +metrics.NAME._target_=torchmetrics.classification.MulticlassCohenKappa

data:
  root: null  # $SIGMOIDLAB_DATA, else the user's cache folder
  mirrors: null
  path: null  # your own data, for data=folder, data=csv or data=idx
  batch_size: 128
  augment: 0.0  # the strength of random distortions; 1 suits digits
  upstrokes: 0.0  # for digits: the share of 1s that train with an upstroke drawn on
  fold: null
  folds: 5
  holdout: true  # false trains on every row, and reports training scores
  positive: null  # of two classes, the one of interest
  class_weight: null  # balanced makes each class weigh the same in the loss

early_stopping:
  patience: null  # validations without a new best; null never stops

trainer:  # +trainer.KEY= adds any other argument of Lightning's Trainer
  max_epochs: 10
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

cluster:  # for sweeps
  workers: auto  # one for each GPU, or for each CPU core
  overlap: auto  # stacks that a worker trains at once, each in a process: 2 on a GPU, 1 on a CPU
  stack_size: auto  # the most trials in a stack, or in a Slurm job
  # What each Slurm job gets:
  cpus: 1
  gpus: 0
  memory_gb: null
  minutes: 60
  partition: null
  account: null
  qos: null
  constraint: null
  at_once: 64  # jobs of the array

hydra:
  # Microseconds keep apart two runs that start in the same second.
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}${sigmoidlab.suffix:${name}}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}${sigmoidlab.suffix:${name}}_sweep
  # Hydra would write .hydra/ over an earlier run's. We write it once the folder is known to be free.
  output_subdir: null
  job:
    name: train
    chdir: false
  help:
    template: |
      Train a network. Change any setting below with key=value:

        python train.py model.hidden=64 optimizer.lr=0.003
        python train.py data=mnist_5k model=logreg
        python train.py -m model.hidden=32,64 optimizer.lr=0.01,0.03
        python train.py search=hidden_lr
        python train.py resume=outputs/FOLDER

      `sigmoidlab train` is the same program. --hydra-help lists Hydra's own flags.

      == Choices (group=option) ==
      $APP_CONFIG_GROUPS
      == Settings ==
      $CONFIG
