"""The machine: its definition, in NumPy, with nothing of any backend or task. These are its main types."""

from nram_bench.machine.arrays import Array as Array
from nram_bench.machine.arrays import State as State
from nram_bench.machine.batch import UNSCORED as UNSCORED
from nram_bench.machine.batch import Batch as Batch
from nram_bench.machine.batch import StepLimit as StepLimit
from nram_bench.machine.controllers import MLP as MLP
from nram_bench.machine.controllers import Controller as Controller
from nram_bench.machine.gates import Gate as Gate
from nram_bench.machine.layout import Machine as Machine
from nram_bench.machine.losses import Loss as Loss
from nram_bench.machine.model import Model as Model
from nram_bench.machine.optimizers import Optimizer as Optimizer
from nram_bench.machine.outcome import Outcome as Outcome
from nram_bench.machine.words import WIDE as WIDE
from nram_bench.machine.words import signed as signed
