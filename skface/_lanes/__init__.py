"""Short vectors of floats as values in kernels, on any processor.

The compiler vectorises only the innermost loop, which wastes most of a short row and takes long
to compile. With `Lanes` a kernel steps along a row `LANES` pixels at a time, and keeps its sums in
registers. They are generic LLVM vectors, which LLVM splits to fit the processor.

Operators on vectors are as relaxed as their kernel, except that a product and a sum may fuse even
in an exact one. Kernels import from here; an algorithm's own intrinsics build on the modules.
"""

from .arithmetic import floor, greater, lane_bits, lesser, magnitude, root, total, where
from .integers import clamp, count_bits, lowest_bit, split
from .loops import compact, steps, upto
from .memory import (
    aligned,
    aligned_copy,
    floats_at,
    line_start,
    load,
    load_row,
    load_wide,
    load_wide_row,
    padded,
    prefetch,
    prefetch_near,
    store,
    store_row,
)
from .vectors import LANES, WIDE, doubles, lane_numbers, singles, wide, wide_numbers

__all__ = [
    "LANES",
    "WIDE",
    "aligned",
    "aligned_copy",
    "clamp",
    "compact",
    "count_bits",
    "doubles",
    "floats_at",
    "floor",
    "greater",
    "lane_bits",
    "lane_numbers",
    "lesser",
    "line_start",
    "load",
    "load_row",
    "load_wide",
    "load_wide_row",
    "lowest_bit",
    "magnitude",
    "padded",
    "prefetch",
    "prefetch_near",
    "root",
    "singles",
    "split",
    "steps",
    "store",
    "store_row",
    "total",
    "upto",
    "where",
    "wide",
    "wide_numbers",
]
