import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import kgtoolkit as kg
from kgtoolkit.cli.main import kgtool

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = Path(os.environ.get("KGTOOL_DATA") or "no such folder")
    if not (folder / "amie-reference").is_dir():
        pytest.skip("needs real data: set KGTOOL_DATA")
    return folder


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def run():
    """Runs `kgtool` in this process, and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(kgtool, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def notes(caplog):
    caplog.set_level("INFO", logger="kgtoolkit")
    return caplog


@pytest.fixture(scope="session")
def example():
    return kg.load("example")


@pytest.fixture(scope="session")
def model(example):
    return kg.train(example, epochs=25, device="cpu")
