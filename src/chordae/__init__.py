"""Measure the left heart and its valves from CT, MRI and 3D echo."""

from lazy_loader import attach_stub

# __init__.pyi lists the API. Each name loads on first use, so a command imports only what it needs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
