# One machine. Set num_processes to its number of GPUs. The script chooses bfloat16 where they have it.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
machine_rank: 0
gpu_ids: all
mixed_precision: bf16
use_cpu: false
