_target_: hydra_plugins.sigmoidlab_stacks.StackSweeper
params: null
