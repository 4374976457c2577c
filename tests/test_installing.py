"""The package as a user gets it. Its dependencies are those of this environment."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# root writes where it likes, until it gives that right up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


def package_in(folder):
    files = (path for path in folder.glob("kgtoolkit/**/*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def kgtool(site, line, folder, home):
    hidden = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    variables |= {"PYTHONPATH": str(site), "HOME": str(home)}
    return call(*AS_A_USER, site / "bin" / "kgtool", *shlex.split(line), cwd=folder, env=variables)


@pytest.fixture(scope="module", autouse=True)
def can_be_a_user():
    if AS_A_USER and not (shutil.which("setpriv") and subprocess.run([*AS_A_USER, "true"]).returncode == 0):
        pytest.skip("as root, a read-only folder needs setpriv")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "kgtoolkit", folder / "kgtoolkit", ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, ROOT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, folder)
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    for arguments in ("init", "add .", "-c user.name=Test -c user.email=test@example.org commit --message Start"):
        call("git", *arguments.split(), cwd=folder, env=variables)
    return folder


@pytest.fixture(scope="module")
def site(repository, tmp_path_factory):
    """Installed from a wheel, and then made read-only."""
    wheels, site = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("site")
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", wheels, repository)
    call(*PIP, "install", "--no-deps", "--target", site, *wheels.iterdir())
    call("chmod", "-R", "a-w", site)
    assert subprocess.run([*AS_A_USER, "touch", site / "kgtoolkit" / "new"], capture_output=True).returncode != 0
    yield site
    call("chmod", "-R", "u+w", site)


def test_a_wheel_holds_every_file_of_the_package(site):
    assert package_in(site) == package_in(ROOT)


def test_a_git_url_installs_the_same(repository, tmp_path):
    call(*PIP, "install", "--no-deps", "--target", tmp_path / "site", f"git+{repository.as_uri()}")
    assert package_in(tmp_path / "site") == package_in(ROOT)
    assert "father" in kgtool(tmp_path / "site", "info --kg example --format table", tmp_path, tmp_path).stdout


def test_the_commands_run_from_a_read_only_folder_and_compile_once(site, tmp_path):
    def run(line):
        return kgtool(site, line, tmp_path, home=tmp_path)

    first, second = run("mine-rules --kg example"), run("mine-rules --kg example")
    assert first.stderr.count("Compiling") == 1 and "Compiling" not in second.stderr
    assert "=>" in first.stdout and first.stdout == second.stdout
    assert list(tmp_path.rglob("*.nbi")) and not list(site.rglob("*.nbi"))

    run("synonyms --kg example --output review.html")
    assert "granddad" in (tmp_path / "review.html").read_text()
    question = "--subject 'Ada Alder' --relation father --top 1"
    assert "Finn Alder" in run(f"link-predict --kg example --method chronor --device cpu --epochs 8 {question}").stdout


def test_mining_works_with_nowhere_to_write(site):
    result = kgtool(site, "mine-rules --kg example", folder=site, home=site)
    assert "=>" in result.stdout and "NUMBA_CACHE_DIR" in result.stderr
