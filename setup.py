"""Compile the kernels: once for any processor and, on x86-64, again for AVX2 with FMA.

FASTEM_BOUNDS_CHECKS=1 turns on Cython's checks, for the tests.
"""

import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("src_pyx/fastem/_core")
KERNELS = ["ascent", "fitting", "special", "summaries"]  # compiled for each instruction set
OTHERS = ["cells", "cpu", "em", "multivariate", "sorting", "work"]
CHECKED = os.environ.get("FASTEM_BOUNDS_CHECKS") == "1"
# On macOS, ARCHFLAGS names the target. A universal build gets the baseline only.
TARGET = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
BUILDS_AVX2 = TARGET.endswith(("x86_64", "amd64")) and "arm64" not in TARGET

# Never fast-math: the kernels rely on NaN, infinities and the order of sums.
UNIX_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
FLAGS = {
    "msvc": ["/O2", "/fp:precise"],
    "clang": UNIX_FLAGS,
    "gcc": [
        *UNIX_FLAGS,
        # GCC would unroll the short loops over lanes before it tries to vectorise them.
        "--param=max-completely-peel-times=6",
        "-fno-loop-unroll-and-jam",  # which would chain the lanes' independent sums
        # A loop vectorises only if the mathematics in it is inlined.
        "--param=inline-unit-growth=400",
        "--param=large-function-growth=1000",
        "--param=large-stack-frame-growth=100000",
    ],
}


class BuildKernels(build_ext):
    """Adds the flags, once the compiler is known."""

    def build_extensions(self) -> None:
        kind = self.compiler.compiler_type
        if kind != "msvc":
            version = subprocess.check_output([*self.compiler.compiler_so, "--version"], text=True)
            kind = "clang" if "clang" in version else "gcc"
        avx2 = ["/arch:AVX2"] if kind == "msvc" else ["-mavx2", "-mfma"]
        for extension in self.extensions:
            extension.extra_compile_args = [
                *FLAGS[kind],
                *(avx2 if extension.name.endswith("_avx2") else []),
                *(["-O1", "-g1"] if CHECKED else []),
            ]
        super().build_extensions()


def compiled(source: str, module: str) -> list[Extension]:
    extension = Extension(
        f"fastem._core.{module}",
        [str(CORE / f"{source}.pyx")],
        include_dirs=[np.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("Py_LIMITED_API", "0x030B0000"),
            ("FASTEM_BUILDS_AVX2", str(int(BUILDS_AVX2))),
        ],
        py_limited_api=True,
    )
    return cythonize(
        [extension],
        include_path=["src_pyx"],
        build_dir=f"build/{module}{'_checked' * CHECKED}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )


builds = ["baseline", "avx2"] if BUILDS_AVX2 else ["baseline"]
modules = [(name, name) for name in OTHERS]
modules += [(name, f"{name}_{build}") for name in KERNELS for build in builds]
setup(
    ext_modules=[part for module in modules for part in compiled(*module)],
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}, "bdist_wheel": {"py_limited_api": "cp311"}},
)
