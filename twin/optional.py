"""Libraries that only one feature needs. One that is missing or broken costs that feature, and nothing else."""

import re
from importlib import import_module
from types import ModuleType

from ontology.errors import RailtwinError

PACKAGES = {  # where the name to install is not the name to import
    "PIL": "pillow",
    "dask": "'dask[distributed]'",
    "distributed": "'dask[distributed]'",
    "sklearn": "scikit-learn",
}
SYSTEM_PACKAGES = {  # of Debian and Ubuntu
    "libGL": "libgl1",
    "libX11": "libx11-6",
    "libexpat": "libexpat1",
    "libgomp": "libgomp1",
    "libstdc++": "libstdc++6",
    "libusb-1.0": "libusb-1.0-0",
    "libz": "zlib1g",
}
UNLOADED = re.compile(r"(lib[\w+.-]+?)\.so[.\d]*(?=: cannot open shared object file)")


def require(module: str, purpose: str) -> ModuleType:
    """Import a library, or refuse in a line that starts with `purpose`, such as "line.dxf: writing DXF"."""
    try:
        return import_module(module)
    except Exception as error:  # a library that was built against another version of its own needs can raise anything
        raise RailtwinError(f"{purpose} needs {_mend(module.partition('.')[0], error)}") from error


def _mend(library: str, error: BaseException) -> str:
    while earlier := error.__cause__ or error.__context__:  # many wrap the loader's words in advice of their own
        if UNLOADED.search(str(error)):
            break
        error = earlier
    if unloaded := UNLOADED.search(str(error)):
        package = SYSTEM_PACKAGES.get(unloaded[1])
        how = f"`apt install {package}` on Debian or Ubuntu" if package else "with the system's package manager"
        return f"the system library {unloaded[0]}, which is missing; install it ({how})"
    package = PACKAGES.get(library, library)
    if isinstance(error, ModuleNotFoundError) and error.name == library:
        return f"the Python package {library}, which is not installed; run `pip install {package}`"
    cause = " ".join(str(error).split())
    return f"{library}, which fails to load ({cause}); run `pip install --force-reinstall {package}`"
