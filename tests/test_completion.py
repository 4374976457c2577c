import shutil
import subprocess
import sys

import pytest
from click.shell_completion import ShellComplete

from kgtoolkit.cli.main import kgtool


@pytest.mark.parametrize(
    "line, offered",
    [
        ("mi", ["mine-rules"]),
        ("mine-rules --sch", ["--scheduler"]),
        ("mine-rules --pruning p", ["perfect"]),
        ("mine-rules --kg ice", ["icews14", "icews05-15"]),
        ("mine-rules --kg ex", ["file"]),
        ("mine-rules --kg ", ["file"]),
        ("mine-rules --kg example --output r", ["file"]),
        ("link-predict --model m", ["dir"]),
    ],
)
def test_a_shell_is_offered_commands_options_choices_data_sets_and_paths(line, offered, write, monkeypatch):
    monkeypatch.chdir(write("exports.tsv", "").parent)
    *words, typed = line.split(" ")
    items = ShellComplete(kgtool, {}, "kgtool", "_KGTOOL_COMPLETE").get_completions(words, typed)
    assert [item.value if item.type == "plain" else item.type for item in items] == offered


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_with_the_manuals_line(write):
    command = write("kgtool", f'#!/bin/sh\nexec "{sys.executable}" -m kgtoolkit "$@"\n')
    command.chmod(0o755)
    script = f"""PATH="{command.parent}:$PATH"
    eval "$(_KGTOOL_COMPLETE=bash_source kgtool)"
    COMP_WORDS=(kgtool synonyms --kg exa) COMP_CWORD=3
    _kgtool_completion kgtool
    echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "example\n"
