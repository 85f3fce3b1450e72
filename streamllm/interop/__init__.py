"""Models from and to other libraries. Importing this loads none of them."""

from streamllm.interop.dlib_encoding import DlibError
from streamllm.interop.dlib_files import read_dlib, write_dlib
from streamllm.interop.sklearn_import import from_sklearn

__all__ = ["DlibError", "from_sklearn", "read_dlib", "write_dlib"]
