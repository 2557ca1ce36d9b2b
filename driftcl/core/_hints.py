"""Types that only help the C compiler. `_hints.pxd` has their compiled form.

A module's private C function that returns `simd_void` is compiled twice where the platform allows:
for any x86-64, and with 256-bit vectors and fused multiply-adds. The loader picks one.

A `p_apart` argument is a pointer to cells that no other argument reaches, if they are written. A
loop over such pointers can use vectors without first testing for overlap.

Cython takes `lanes` for one number. To GCC and Clang it is `LANES` of them, worked on at once.

A `status` is no result. Declared `except -1`, it spares each caller the call that asks Python
whether a `void` method has raised.

A `constant` is a whole number that is compiled in. Any other declared global is a variable to C.
"""

from typing import Any, TypeAlias

simd_void: TypeAlias = None
p_apart: TypeAlias = Any
lanes: Any = float
LANES, ZEROS = 1, 0.0
status: TypeAlias = None
constant = int
