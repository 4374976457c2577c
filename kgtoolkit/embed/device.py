"""Choosing the device, and refusing a job that will not fit on it."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

import torch

from ..errors import JobError, OptionError
from ..memory import free_memory
from ..parallel import thread_count
from ..store.events import Vocabulary
from .chronor import weight_shapes
from .settings import Settings


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(str(name))
    except RuntimeError:
        device = torch.device("meta")
    if device.type not in ("cpu", "cuda"):
        raise OptionError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise JobError(f"torch {torch.__version__} finds no GPU {name}. Pass --device cpu.")
    return device


def product_type(device: torch.device) -> torch.dtype:
    """bfloat16 for training's one large product, where the hardware has it. Emulated, it would be slower."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def can_compile(device: torch.device) -> bool:
    """Triton needs a GPU from Volta on, and builds its launcher with a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (7, 0) or not find_spec("triton"):
        return False
    return bool(os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))


@contextmanager
def running_on(device: torch.device, threads: int | None = None) -> Iterator[None]:
    """torch's global switches, set for this block only."""
    with ExitStack() as stack:
        if threads is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count(threads))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("high")  # Ranking in TF32: in bfloat16, scores would tie.
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise JobError("The GPU ran out of memory. Pass a smaller --dim, or --device cpu.") from error


def needed_bytes(vocabulary: Vocabulary, settings: Settings) -> int:
    entities = len(vocabulary.entities)
    weights = sum(map(math.prod, weight_shapes(vocabulary, settings)))
    # The weights, Adagrad's sums and the best weights so far; a full softmax adds gradients and their parts.
    copies = 3 if settings.negatives else 7
    candidates = min(entities, settings.negatives + settings.batch_size) if settings.negatives else entities
    step = settings.batch_size * (4 * candidates + 16 * settings.dim * settings.k)
    return 4 * (copies * weights + step) + (1 << 28)


def check_memory(vocabulary: Vocabulary, settings: Settings, device: torch.device) -> None:
    needed, free = needed_bytes(vocabulary, settings), free_bytes(device)
    if needed <= free:
        return
    smaller = (settings.changed(dim=dim) for dim in (2**power for power in range(12, 0, -1)))
    fitting = next((other.dim for other in smaller if needed_bytes(vocabulary, other) <= free), None)
    advice = f"--dim {fitting} would fit" if fitting else "Pass a smaller --set batch_size, or use a larger machine"
    raise JobError(f"Training needs about {needed / 1e9:,.1f} GB on {device}; {free / 1e9:,.1f} GB are free. {advice}.")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    return free_memory()
