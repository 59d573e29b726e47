"""Compile the kernels: once for any processor and, on x86-64, again for AVX2 with FMA."""

import os
import sys
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src_pyx/fastem/_core")
KERNELS = ["ascent", "fitting", "special", "summaries"]

# Never -ffast-math: the kernels rely on NaN, infinities and the order of sums.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
if "clang" not in os.environ.get("CC", "") and sys.platform == "linux":
    FLAGS += [
        # GCC would unroll the short loops over lanes before it tries to vectorise them.
        "--param=max-completely-peel-times=6",
        # A loop vectorises only if the mathematics in it is inlined.
        "--param=inline-unit-growth=400",
        "--param=large-function-growth=1000",
        "--param=large-stack-frame-growth=100000",
    ]
BUILDS = {"baseline": FLAGS}
if sysconfig.get_platform().endswith("x86_64"):
    BUILDS["avx2"] = [*FLAGS, "-mavx2", "-mfma"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def compiled(source: str, module: str, flags: list[str]) -> list[Extension]:
    extension = Extension(
        f"fastem._core.{module}",
        [str(CORE / f"{source}.pyx")],
        include_dirs=[np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=flags,
    )
    return cythonize(
        [extension],
        include_path=["src_pyx"],
        build_dir=f"build/{module}",
        compiler_directives=DIRECTIVES,
    )


extensions = [
    part for name in ("cpu", "em", "multivariate", "work") for part in compiled(name, name, FLAGS)
]
for build, flags in BUILDS.items():
    for kernel in KERNELS:
        extensions += compiled(kernel, f"{kernel}_{build}", flags)

setup(ext_modules=extensions, options={"build_ext": {"parallel": os.cpu_count()}})
