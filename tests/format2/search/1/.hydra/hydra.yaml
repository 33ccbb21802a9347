hydra:
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}${sigmoidlab.suffix:${name}}
  sweep:
    dir: search
    subdir: ${hydra.job.num}
  launcher:
    _target_: hydra_plugins.sigmoidlab_stacks.StackLauncher
  sweeper:
    _target_: hydra_plugins.sigmoidlab_stacks.StackSweeper
    params: null
  help:
    app_name: ${hydra.job.name}
    header: '${hydra.help.app_name} is powered by Hydra.

      '
    footer: 'Powered by Hydra (https://hydra.cc)

      Use --hydra-help to view Hydra specific help

      '
    template: "Train a network. Change any setting below with key=value:\n\n  python
      train.py model.hidden=64 optimizer.lr=0.003\n  python train.py data=mnist_5k
      model=logreg\n  python train.py -m model.hidden=32,64 optimizer.lr=0.01,0.03\n
      \ python train.py search=hidden_lr\n  python train.py resume=outputs/FOLDER\n\n`sigmoidlab
      train` is the same program. --hydra-help lists Hydra's own flags.\n\n== Choices
      (group=option) ==\n$APP_CONFIG_GROUPS\n== Settings ==\n$CONFIG\n"
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  job_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  env: {}
  mode: MULTIRUN
  searchpath: []
  callbacks: {}
  output_subdir: null
  overrides:
    hydra:
    - hydra.sweep.dir=search
    task:
    - data=csv
    - data.path=table.csv
    - data.group=family
    - trainer.max_epochs=4
    - model.hidden=3
    - search=optuna
    - search.trials=2
    - search.keep=1.0
    - optimizer.lr=0.01
    - data.fold=1
  job:
    name: train
    chdir: false
    override_dirname: data.fold=0,data.group=family,data.path=table.csv,data=csv,model.hidden=3,optimizer.lr=0.01,search.keep=1.0,search.trials=2,search=optuna,trainer.max_epochs=4
    id: '0'
    num: 1
    config_name: train
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.3.8
    version_base: '1.3'
    cwd: .
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: conf
      schema: file
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: ./search/1
    choices:
      search: optuna
      experiment: null
      cluster: local
      logger: none
      schedule: linear
      optimizer: adamw
      model: mlp
      data: csv
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: none
      hydra/hydra_logging: none
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: stacks
      hydra/launcher: stacks
      hydra/output: default
  verbose: false
