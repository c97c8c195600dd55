"""Write the formula, and get fast code for it.

>>> kernel = libsched.compile("input a: f32[N]\\nb(x) = 2 * a(x)\\noutput b[N]")
>>> kernel(a=numpy.ones(3, numpy.float32))
array([2., 2., 2.], dtype=float32)
"""

from . import _native
from ._kernel import Kernel, compile
from ._schedc import PREFIX, SCHEDC
from ._types import Argument, Error, Event, FuncProfile, Profile, ProfileWarning, Progress, Window

__version__ = _native.VERSION
__all__ = [
    "PREFIX",
    "SCHEDC",
    "Argument",
    "Error",
    "Event",
    "FuncProfile",
    "Kernel",
    "Profile",
    "ProfileWarning",
    "Progress",
    "Window",
    "compile",
]
