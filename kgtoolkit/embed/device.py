"""Choosing the device, and setting torch up for our work on it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import torch

from ..errors import JobError, OptionError
from ..parallel import thread_count
from ..progress import note

CPU = torch.device("cpu")

_BFLOAT16_CAPABILITY = (8, 0)  # Ampere
_TRITON_CAPABILITY = (7, 0)  # Volta
_WAY_OUT = "Pass --device cpu, with --resume if the run had a --save folder"


def choose_device(name: str | None) -> torch.device:
    """The named device. For None or "auto", a GPU if torch can compute on one, and else the CPU."""
    if name in (None, "auto"):
        return _best_device()
    try:
        device = torch.device(str(name))
    except RuntimeError:
        device = torch.device("meta")
    if device.type not in ("cpu", "cuda"):
        raise OptionError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if device.type == "cpu":
        return device
    if (device.index or 0) >= torch.cuda.device_count():
        raise JobError(f"torch {torch.__version__} finds no GPU {name}. Pass --device cpu.")
    if fault := _fault_of(device):
        raise JobError(f"{fault} Pass --device cpu.")
    return device


def _best_device() -> torch.device:
    if not torch.cuda.is_available():
        return CPU
    gpu = torch.device("cuda")
    if fault := _fault_of(gpu):
        note(f"{fault} Using the CPU instead.")
        return CPU
    return gpu


def _fault_of(gpu: torch.device) -> str | None:
    """Why a small product fails on this GPU, if it does. torch lists GPUs that it has no kernels for, and full ones."""
    try:
        ones = torch.ones(2, 2, dtype=torch.float32, device=gpu)
        (ones @ ones).cpu()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return f"torch {torch.__version__} cannot compute on the GPU ({first_line(error)})."
    return None


def first_line(error: Exception) -> str:
    """The gist of one of torch's errors, which go on with pages of advice on debugging."""
    return str(error).strip().partition("\n")[0].rstrip(".:") or type(error).__name__


def product_type(device: torch.device) -> torch.dtype:
    """bfloat16 for training's one large product, where the hardware has it. Emulated, it would be slower."""
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device) >= _BFLOAT16_CAPABILITY
    else:
        is_native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def can_compile(device: torch.device) -> bool:
    """Whether `torch.compile` is worth a try. Triton builds its launcher with a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < _TRITON_CAPABILITY:
        return False
    has_compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return bool(find_spec("triton") and has_compiler)


@contextmanager
def running_on(device: torch.device, threads: int | None = None) -> Iterator[None]:
    """torch's global switches as our code assumes them, for this block only. The caller's own come back after it."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(_in_32_bit_floats(device))
        if torch.get_default_device() != CPU:
            stack.enter_context(CPU)
        if threads is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(thread_count(threads))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise JobError(f"The GPU ran out of memory. {_WAY_OUT}; or train with a smaller --dim.") from error
        except torch.AcceleratorError as error:  # CUDA's own, as when another program has taken the memory
            raise JobError(f"The GPU failed ({first_line(error)}). {_WAY_OUT}.") from error


@contextmanager
def _in_32_bit_floats(device: torch.device) -> Iterator[None]:
    """Neither autocast nor TF32 rounds a product, since scores would then tie and differ from device to device."""
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        for device_type in {"cpu", device.type}:
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        # These can always be read. The older `get_float32_matmul_precision` raises once a user has set one of them.
        for products in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # type: ignore[attr-defined]
            if products.fp32_precision not in ("ieee", "none"):
                stack.callback(_restore_precision, products, products.fp32_precision)
                products.fp32_precision = "ieee"
        yield


def _restore_precision(products: Any, precision: str) -> None:
    """A precision that was inherited from torch's general one is so again."""
    products.fp32_precision = "none"
    if products.fp32_precision != precision:
        products.fp32_precision = precision
