"""Compile the extensions in driftcl/_native."""

import os
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

NATIVE = Path("driftcl/_native")
DIRECTIVES = {
    "language_level": 3,
    "wraparound": False,
    "cdivision": True,
    "infer_types": True,
    "binding": False,
    "auto_pickle": False,
}
# These let the compiler vectorise sums. None of them assumes that numbers are finite.
FLAGS = [
    "-O2",
    "-ftree-vectorize",
    "-g0",
    "-fassociative-math",
    "-fno-signed-zeros",
    "-fno-trapping-math",
]
FLAGS += ["-fno-math-errno", "-fno-wrapv"]
SANITIZER = ["-fsanitize=address", "-O1", "-g1"] if os.environ.get("DRIFTCL_SANITIZE") else []

NO_COMPILER = """
driftcl needs a C compiler and Python's headers, and could not compile a test file.
Install them, and try again:
  Debian, Ubuntu   apt install build-essential python3-dev
  Fedora, RHEL     dnf install gcc python3-devel
  macOS            xcode-select --install
  Windows          Microsoft C++ Build Tools, with "Desktop development with C++"
"""


class Build(build_ext):
    def build_extensions(self) -> None:
        self.check_compiler()
        self.parallel = self.parallel or os.cpu_count()
        # Cython runs only now, so that a missing compiler is reported at once.
        translated = cythonize(self.extensions, compiler_directives=DIRECTIVES, build_dir="build/c")
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
            if self.compiler.compiler_type != "msvc":
                extension.extra_compile_args = FLAGS + SANITIZER
                extension.extra_link_args = SANITIZER
            if sys.platform == "linux":
                extension.extra_compile_args.append("-fno-plt")  # call libraries directly
                extension.libraries = ["m"]  # or else exp and log are their slow, old versions
        super().build_extensions()

    def check_compiler(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "check.c")
            source.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(source)], output_dir=folder)
            except (BaseError, CCompilerError, OSError) as error:
                sys.exit(f"{NO_COMPILER}({error})")


setup(
    ext_modules=[
        Extension(f"driftcl._native.{path.stem}", [path.as_posix()])
        for path in sorted(NATIVE.glob("*.pyx"))
    ],
    cmdclass={"build_ext": Build},
)
