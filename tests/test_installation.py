"""What a wheel holds, and what is left when a library is missing."""

import ast
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from hatchling.build import build_wheel

from ontology.errors import RailtwinError
from twin.runtime import PACKAGES
from twin.runtime.optional import require

ROOT = Path(__file__).parents[1]
SPARE = "PIL anyio distributed ezdxf fastapi laszip plotly pye57 pyogrio rasterio sklearn starlette"
WITHOUT = f"""
import sys
sys.modules.update(dict.fromkeys("{SPARE} tifffile trimesh uvicorn".split()))
from twin.cli import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as end:
        print("exit", end.code or 0, file=sys.stderr)
"""


def sources():
    files = (path for package in set(PACKAGES) for path in (ROOT / package).rglob("*") if path.is_file())
    return [path for path in files if "__pycache__" not in path.parts]


def test_the_wheel_holds_every_file_and_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
        (entry_points,) = (wheel.read(name).decode() for name in wheel.namelist() if name.endswith("entry_points.txt"))
    assert held == {path.relative_to(ROOT).as_posix() for path in sources()}
    assert "[console_scripts]\nrailtwin = twin.cli:main" in entry_points


def test_the_declared_dependencies_are_those_that_the_code_uses():
    used = set()
    for node in (node for path in sources() if path.suffix == ".py" for node in ast.walk(ast.parse(path.read_bytes()))):
        match node:
            case ast.Import(names):
                used |= {each.name for each in names}
            case ast.ImportFrom(name) | ast.Call(ast.Name("require" | "find_spec"), [ast.Constant(name), *_]):
                used.add(name)
    libraries = {name.partition(".")[0] for name in used} - set(PACKAGES) - sys.stdlib_module_names
    homes = metadata.packages_distributions()  # without Open3D, which is too large to install for the tests
    needed = {re.sub(r"[_.]", "-", homes.get(name, [name])[0].lower()) for name in libraries}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [*project["dependencies"], *(line for extra in project["optional-dependencies"].values() for line in extra)]
    declared = {name for line in lines for name in re.findall(r"[\w-]+", re.split("[<>=;]", line)[0])}
    parts = {"cloudpickle": "dask", "pydantic-core": "pydantic"}  # each is pinned by the other
    for_others = {"pytest", "psutil"}  # ifcopenshell.validate and loky import these
    assert {parts.get(name, name) for name in needed} == declared - for_others


def test_a_missing_library_costs_only_its_feature(surveys, tmp_path):
    working = f"build {surveys[0]} -o t", f"sync t {surveys[1]}", "query t tracks", "export t a.geojson"
    lacking = {
        "export t a.gpkg": "pyogrio",
        "export t a.dxf": "ezdxf",
        "serve t --port 0": "uvicorn",
        "train t -o model": "scikit-learn",
        "compare a b -o c.laz": "pillow",
    }
    command = [sys.executable, "-c", WITHOUT, *working, *lacking]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200).stderr
    ends = re.findall(r"(.*?)exit (\d)\n", said, re.DOTALL)
    assert [code for _, code in ends] == ["0"] * len(working) + ["2"] * len(lacking), said
    for (line, _), package in zip(ends[len(working) :], lacking.values(), strict=True):
        assert re.fullmatch(rf"railtwin: .* needs .*; run `pip install {package}`\n", line)
    assert "pip install plotly" in ends[0][0] and "pip install plotly" in (tmp_path / "t/report.html").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"t", "a.geojson"}


@pytest.mark.parametrize(
    ("source", "mend"),
    [
        ("import ctypes; ctypes.CDLL('libnone.so.3')", "lacks the system library libnone.so.3; install it$"),
        (
            "try: raise ImportError('libgomp.so.1: cannot open shared object file: No such file or directory')\n"
            "except ImportError: raise ImportError('It seems that it was not built correctly.\\nSee the manual.')",
            "libgomp.so.1; .*`apt install libgomp1`",
        ),
        ("raise OSError('libgdal-5c1e22ab.so.37: cannot open shared object file')", "--force-reinstall frail`"),
        ("raise ValueError('dtype size\\nchanged')", r"\(dtype size changed\); run `pip install --force-reinstall"),
        ("import its_own_need", "its_own_need.*--force-reinstall frail`"),
    ],
)
def test_a_broken_library_is_one_line_with_its_mend(tmp_path, monkeypatch, source, mend):
    if "ctypes" in source and sys.platform != "linux":
        pytest.skip("the words are those of Linux's loader")
    (tmp_path / "frail.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RailtwinError, match=rf"^a\.x: this format needs frail, .*{mend}") as refusal:
        require("frail", "a.x: this format")
    assert "\n" not in str(refusal.value)


def test_a_fault_of_our_own_is_not_blamed_on_a_library():
    with pytest.raises(ModuleNotFoundError):
        require("twin.nothing", "this")
