"""The cache of compiled kernels, in a small installation of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KERNEL = """
from twin.runtime.compiled import kernel
from twin.factor import FACTOR

@kernel
def scaled(value):
    return value * FACTOR
"""
COMMAND = """
import sys
from twin.cli import terminal
terminal.show_notes()
with terminal.held_messages():
    from twin.scaling import scaled
    print(*(scaled(eval(each)) for each in sys.argv[1:]))
    print("finished", file=sys.stderr)
"""
FIRST = "railtwin: compiling for this machine, which takes up to a minute; later runs skip this\nfinished\n"


@pytest.fixture
def site(tmp_path):
    for package in ("twin", "ontology"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "twin/scaling.py").write_text(KERNEL)
    (tmp_path / "twin/factor.py").write_text("FACTOR = 2")
    return tmp_path


def start(site, *values, script=COMMAND):
    env = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    command, pipes = [sys.executable, "-B", "-c", script, *values], dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, cwd=site, env=env | {"HOME": str(site / "home")}, text=True, **pipes)


def run(site, *values, **options):
    return start(site, *values, **options).communicate()


def block(folder):
    """Permissions would not stop root. A file in the folder's place stops anyone."""
    folder.touch()


def test_a_read_only_installation_compiles_once_and_says_so_at_once(site):
    block(site / "twin/__pycache__")
    assert run(site, "2", "1.5") == ("4 3.0\n", FIRST)
    assert run(site, "2", "1.5") == ("4 3.0\n", "finished\n")


def test_with_nowhere_to_write_it_still_runs_and_python_callers_are_told_by_logging(site):
    block(site / "twin/__pycache__"), block(site / "home")
    script = "import logging; logging.basicConfig(); from twin.scaling import scaled; print(scaled(2))"
    shown, told = run(site, script=script)
    assert shown == "4\n"
    assert told.startswith("WARNING:twin.compiled:compiling") and told.count("\n") == 1 and "NUMBA_CACHE_DIR" in told


@pytest.mark.slow
def test_processes_that_compile_at_once_keep_each_signature_apart(site):
    racing = [start(site, *values) for values in (("2", "1j"), ("1.5", "2"), ("1j", "1.5"))]
    assert [each.communicate()[0] for each in racing] == ["4 2j\n", "3.0 4\n", "2j 3.0\n"]
    assert run(site, "2", "1.5", "1j") == ("4 3.0 2j\n", "finished\n")
    assert len(list(site.glob("twin/__pycache__/kernels/*"))) == 3


def test_a_damaged_file_and_a_changed_import_are_compiled_anew(site):
    run(site, "2")
    (cached,) = site.glob("twin/__pycache__/kernels/*")
    cached.write_bytes(cached.read_bytes()[:-100])
    assert run(site, "2") == ("4\n", FIRST)
    (site / "twin/factor.py").write_text("FACTOR = 3")
    assert run(site, "2") == ("6\n", FIRST)


@pytest.mark.parametrize(
    "line",
    [
        "from twin.units import FACTOR",
        "from twin.units import (\n    OTHER,\n    FACTOR,\n)",
        "import twin.units\nFACTOR = twin.units.FACTOR",
        "from twin import units\nFACTOR = units.FACTOR",
    ],
)
@pytest.mark.slow
def test_a_constant_that_comes_through_a_package_is_compiled_anew(site, line):
    (site / "twin/scaling.py").write_text(KERNEL.replace("from twin.factor import FACTOR", line))
    (site / "twin/units").mkdir()
    (site / "twin/units/__init__.py").write_text("OTHER = 1\nfrom twin.units.inner import FACTOR")
    for factor in (2, 3):
        (site / "twin/units/inner.py").write_text(f"from twin.units import OTHER\nFACTOR = {factor}")
        assert run(site, "2") == (f"{2 * factor}\n", FIRST)
