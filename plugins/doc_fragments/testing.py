class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  tests:
    description:
      - The built-in tests are V(execution), V(memory), V(bandwidth), V(peer_to_peer), and V(gemm), which needs cuBLAS.
      - The tools are V(dcgm), V(nccl), V(ib_write_bw), V(nvbandwidth), V(gpu_burn) and V(fio).
      - Any other name must be in O(commands).
    type: list
    elements: str
    default: [execution, memory]
  optional:
    description: Those of O(tests) that are left out where the host lacks what they need.
    type: list
    elements: str
    default: []
  runs:
    description: How often the built-in tests run. The worst verdict counts, and the median of each speed.
    type: int
    default: 1
  commands:
    description:
      - A site's own tests, each a name with a list of arguments. No shell is used. Only those in O(tests) run.
      - Exit status 0 passes and 1 fails. Any other status, a signal or a missing program is an error.
    type: dict
    default: {}
  gpus:
    description: The UUIDs of the GPUs to test. Without any, all are tested.
    type: list
    elements: str
    default: []
  expected_gpus:
    description: How many GPUs the host should have. With fewer visible, every GPU test gets an error as well.
    type: int
    default: 0
  deadline:
    description:
      Seconds for all the tests together, or one round of a burn-in.
      A built-in test is called hung after about 3 minutes at most.
    type: float
    default: 1800
  memory_passes:
    description: How often V(memory) writes and checks a pattern and its inverse.
    type: int
    default: 1
  gemm_rounds:
    description: How many rounds of eight matrix products V(gemm) times and checks.
    type: int
    default: 50
  cublas:
    description: The path of cuBLAS, where the system's loader does not find it.
    type: path
  dcgm:
    description: Options of C(dcgmi diag).
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: dcgmi}
      level: {description: Level 1 is not offered as it tests no hardware., type: int, default: 2, choices: [2, 3, 4]}
  nccl:
    description: Options of nccl-tests.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: all_reduce_perf}
      size: {description: The message size. The rated figures are for the default., type: str, default: 16G}
      launcher:
        description: For a test across hosts, the arguments of C(mpirun) or C(srun) that start one rank for each GPU.
        type: list
        elements: str
        default: []
  ib_write_bw:
    description: Options of perftest's C(ib_write_bw). One host runs the server while another runs the client.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: ib_write_bw}
      device:
        description: The RDMA ports, such as V(mlx5_0/1), tested in turn. Each uses the next TCP port. It needs one.
        type: list
        elements: str
        default: []
      server: {description: The server's address. Without it this host is the server., type: str}
      tcp_port: {description: Where the two ends meet., type: int, default: 18515}
      seconds: {description: How long to write., type: int, default: 10}
      gid_index: {description: The GID to use under RoCE., type: int}
      cuda_device: {description: The number of the GPU whose memory to use instead of the host's., type: int}
  nvbandwidth:
    description: Options of nvbandwidth.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: nvbandwidth}
  gpu_burn:
    description: Options of gpu-burn.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: gpu_burn}
      seconds: {description: How long to burn., type: int, default: 120}
  fio:
    description: Options of fio.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: fio}
      path:
        description: In a folder, a new file is written, verified and removed. A device or file is only ever read.
        type: str
      size: {description: How much to write in a folder., type: str, default: 1G}
      seconds: {description: How long to read a device or file., type: int, default: 30}
"""
