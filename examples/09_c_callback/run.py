"""C code in the same process applies and trains a model, without the GIL. Needs a C compiler.

python examples/09_c_callback/run.py
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import streamllm as sl
from streamllm.interop import CFunctions

with tempfile.TemporaryDirectory() as folder:
    source, library = Path(__file__).with_name("simulator.c"), f"{folder}/simulator.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    simulate = ctypes.CDLL(library).simulate
simulate.restype = ctypes.c_double

model = sl.AdaptiveLLM(1, 1)
c = CFunctions(model)
print(f"RMS error: {simulate(c.step, c.state, 50_000):.4f}")  # ctypes releases the GIL
print(f"Friction at 1 rad/s, back in Python: {model.apply(1.0)[0]:.3f}")
