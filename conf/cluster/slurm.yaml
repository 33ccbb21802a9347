name: slurm
stack_size: auto  # the most trials in a job: 16, or 64 with a GPU
cpus: 1
gpus: 0
memory_gb: null
minutes: 60
at_once: 64  # jobs of the array
partition: null
account: null
qos: null
constraint: null
