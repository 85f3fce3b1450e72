"""Every timing, each benchmark in a process of its own: python -m bench"""

import subprocess
import sys

for name in ("interfaces", "accuracy", "llm", "functions", "limits", "startup", "node", "replay"):
    print(f"## python -m bench.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"bench.{name}"], check=True)
