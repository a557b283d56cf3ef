"""The benchmark suite for Neural Random-Access Machines.

The stub beside this file lists the public API. Each name is imported on first use, so commands start quickly.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
