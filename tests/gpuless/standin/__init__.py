"""A strict stand-in for ``cupy``: NumPy does the arithmetic and the emulator runs the kernels.

Names and signatures come from the installed CuPy. What CuPy rejects raises the same kind of error
here. What it accepts, but answers wrongly or differently from run to run, raises `Refused`.

It cannot show speed, stream ordering, or the temporaries that CuPy allocates inside a call.
"""

from .machine import Refused, Usage, measure, memory_limit
from .modules import install
from .rawmodule import skipping

__all__ = ["Refused", "Usage", "install", "measure", "memory_limit", "skipping"]
