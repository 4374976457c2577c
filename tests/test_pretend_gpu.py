import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.cuda.is_available() or torch.__version__ < "2.13", reason="needs torch 2.13 and no GPU")
def test_the_gpu_path_works_on_a_pretend_gpu():
    """The pretend device changes torch for good, so its tests get a process of their own."""
    checks = Path(__file__).parent / "gpu" / "on_pretend_gpu.py"
    result = subprocess.run([sys.executable, "-m", "pytest", "-q", checks], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
