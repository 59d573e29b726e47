"""The compiled kernels, in the build that suits this processor."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

try:
    from fastem._core.cpu import HAS_AVX2
except ModuleNotFoundError as error:
    raise ImportError(
        f"fastem's compiled kernels are not in {__path__[0]}. If that is a source checkout, it "
        "hides the installed package: start Python in another directory, or build the kernels "
        "in place with `pip install -e .`."
    ) from error

_available = ("avx2", "baseline") if HAS_AVX2 else ("baseline",)
SIMD = os.environ.get("FASTEM_SIMD") or _available[0]
if SIMD not in _available:
    raise ImportError(f"FASTEM_SIMD is {SIMD!r}; this processor runs {' or '.join(_available)}.")

if TYPE_CHECKING:  # one stub describes both builds
    from fastem._core import ascent, fitting, special, summaries
else:
    ascent = import_module(f"fastem._core.ascent_{SIMD}")
    fitting = import_module(f"fastem._core.fitting_{SIMD}")
    special = import_module(f"fastem._core.special_{SIMD}")
    summaries = import_module(f"fastem._core.summaries_{SIMD}")

__all__ = ["SIMD", "ascent", "fitting", "special", "summaries"]
