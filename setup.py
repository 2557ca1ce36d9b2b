"""Compile the kernels: all of them or none, because a half-compiled package crashes."""

import os
import re
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

# A kernel is a module that imports Cython's shadow module.
KERNELS = sorted(
    path for path in Path("driftcl").rglob("*.py") if "\nimport cython\n" in path.read_text("utf-8")
)
DIRECTIVES = {
    "language_level": 3,
    "wraparound": False,
    "cdivision": True,
    "infer_types": True,
    "binding": False,
    "auto_pickle": False,
}
# These let the compiler vectorise sums. None of them assumes that numbers are finite.
FLAGS = ["-O3", "-g0", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
SANITIZER = ["-fsanitize=address", "-O1", "-g1"] if os.environ.get("DRIFTCL_SANITIZE") else []
# The compiler should not vectorise these. Most loop over one output, where setting up a vector
# costs more than it saves, and `_gather` writes its vectors out by hand.
LEFT_AS_WRITTEN = re.compile(
    r"driftcl\.(core\._gather|adaptive\.(?!centre|inputs|mixing\._stack|trackers\._focus))"
)


class BuildAllOrNone(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        if self.compiler.compiler_type != "msvc":
            for extension in self.extensions:
                extension.extra_compile_args = [*FLAGS, "-fno-math-errno", "-fno-wrapv"]
                if sys.platform == "linux":
                    extension.extra_compile_args.append("-fno-plt")  # call libraries directly
                    extension.libraries = ["m"]  # or else exp and log are their slow, old versions
                if LEFT_AS_WRITTEN.match(extension.name):
                    extension.extra_compile_args.append("-fno-tree-vectorize")
                extension.extra_compile_args += SANITIZER
                extension.extra_link_args = SANITIZER
        super().build_extensions()

    def run(self) -> None:
        inplace = self.inplace
        try:
            super().run()
        except (BaseError, CCompilerError, OSError) as error:
            if os.environ.get("DRIFTCL_REQUIRE_COMPILED"):
                raise
            for self.inplace in (False, inplace):
                for extension in self.extensions:
                    Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions = []
            print(f"driftcl: the kernels will run uncompiled ({error})", file=sys.stderr)


setup(
    ext_modules=cythonize(
        [Extension(".".join(path.with_suffix("").parts), [str(path)]) for path in KERNELS],
        compiler_directives=DIRECTIVES,
        build_dir="build/cython",
    ),
    cmdclass={"build_ext": BuildAllOrNone},
)
