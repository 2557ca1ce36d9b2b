"""Say so when the kernels run as plain Python."""

import warnings
from pathlib import Path

from driftcl.core._vectors import COMPILED


def warn_if_uncompiled() -> None:
    if COMPILED:
        return
    if (Path(__file__).parents[2] / "setup.py").exists():
        advice = (
            "Python is importing the source checkout: run it from another folder, or build in "
            "place with `pip install -e .` (which needs a C compiler)."
        )
    else:
        advice = "Install a C compiler and Python's headers, and then reinstall driftcl."
    warnings.warn(f"driftcl is running uncompiled, which is far slower. {advice}", stacklevel=3)
