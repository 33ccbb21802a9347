name: local
workers: auto  # processes: one for each GPU, or for each CPU core
overlap: auto  # stacks that a worker trains at once: 3 on a GPU, 1 on a CPU
stack_size: auto  # the most trials in a stack
