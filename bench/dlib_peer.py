"""dlib's C++, built here with -O3 -march=native and run in this process, and dlib's wheel.

Each function gives a piece of work for `best_seconds`. The C++ needs g++ and Debian's libdlib-dev.
"""

import ctypes
import hashlib
import re
import subprocess
import tempfile
import weakref
from ctypes import c_char_p, c_double, c_long, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from streamllm.interop import write_dlib

SOURCE = Path(__file__).with_suffix(".cpp")
# dlib 19.24's own serializer of distance_function reaches for private members.
FLAGS = ["-O3", "-march=native", "-std=c++17", "-DNDEBUG", "-fno-access-control"]
FLAGS += ["-shared", "-fPIC", "-fno-semantic-interposition"]
LIBRARIES = ["-ldlib", "-l:libblas.so.3"]


@cache
def library():
    """The built peer, or None after saying why there is none."""
    version = hashlib.sha256(SOURCE.read_bytes() + repr(FLAGS).encode()).hexdigest()[:12]
    path = SOURCE.parent / "__pycache__" / f"dlib_peer-{version}.so"
    path.parent.mkdir(exist_ok=True)
    try:
        if not path.exists():
            subprocess.run(["g++", *FLAGS, SOURCE, "-o", path, *LIBRARIES], check=True)
    except (OSError, subprocess.CalledProcessError):
        print("skipped: dlib's C++ needs g++ and libdlib-dev\n")
        return None
    peer, samples = ctypes.CDLL(str(path)), [c_void_p, c_long, c_long]
    peer.open_function.argtypes = [c_char_p, c_char_p, *samples]
    peer.open_trainer.argtypes = [c_double, c_double, c_long, c_void_p, *samples]
    peer.open_function.restype = peer.open_trainer.restype = c_void_p
    peer.run.argtypes, peer.release.argtypes = [c_void_p, c_void_p], [c_void_p]
    return peer


def one_pass(handle, n_rows):
    out = np.empty(n_rows)

    def work():
        library().run(handle, out.ctypes.data)
        return out

    weakref.finalize(work, library().release, handle)
    return work


def cpp_apply(function, X):
    """One pass of dlib's copy of `function` over the rows. It returns each row's first output."""
    X = np.ascontiguousarray(X, float)
    with tempfile.NamedTemporaryFile() as file:
        name = re.sub(r"matrix<.*?>", "Sample", write_dlib(function, file.name))
        handle = library().open_function(name.encode(), file.name.encode(), X.ctypes.data, *X.shape)
    if not handle:
        raise ValueError(f"{SOURCE.name} does not read a {name}")
    return one_pass(handle, len(X))


def cpp_train(learner, X, y=None):
    """One more pass of krls, or without `y` of kcentroid, with the settings of our `learner`.

    It returns the number of basis vectors after each row.
    """
    X, y = np.ascontiguousarray(X, float), None if y is None else np.ascontiguousarray(y, float)
    settings = learner.kernel.gamma, learner.tolerance, learner.max_basis
    labels = None if y is None else y.ctypes.data
    return one_pass(library().open_trainer(*settings, labels, X.ctypes.data, *X.shape), len(X))


def wheel_copy(function):
    """The dlib wheel's copy of a radial basis DecisionFunction. It takes a `dlib.vector`."""
    from _dlib_pybind11 import _decision_function_radial_basis as kind

    with tempfile.NamedTemporaryFile() as file:
        write_dlib(function, file.name)
        twin = kind.__new__(kind)
        twin.__setstate__((Path(file.name).read_bytes(),))
    return twin
