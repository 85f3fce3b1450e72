"""streamllm compile"""

import time
from pathlib import Path

import click

from streamllm.cli.options import FILE


@click.command()
@click.argument("models", nargs=-1, type=FILE)
def compile(models: tuple[Path, ...]) -> None:
    """Fill the cache of machine code, so that later starts are quick.

    It compiles both Local Linear Maps and the joining of signals, for any size. A function object
    is compiled for its kernel and nesting, so name the files of those that you use as MODELS.

    \b
    Example:
      streamllm compile
      streamllm compile contact.msgpack
    """
    import numpy as np

    import streamllm as sl
    from streamllm.compiled.relay import relaying
    from streamllm.compiled.runtime import cache
    from streamllm.logs.arrays import ArrayTable
    from streamllm.logs.table_samples import TableSamples
    from streamllm.signals import Joiner, Selections

    start = time.monotonic()
    for model in (sl.LLM(1, 1), sl.AdaptiveLLM(1, 1), *map(sl.load, models)):
        relaying(model.state)
        click.echo(f"{type(model).__name__} is ready")
    Joiner(Selections("topic.x"))
    list(
        TableSamples(
            ArrayTable(Path(), [("x", np.zeros(2)), ("y", np.zeros(2))]), Selections("x", "y")
        )
    )
    filled = [str(folder) for folder in cache.folders() if folder.is_dir()]
    if not filled:
        raise sl.StreamllmError("no cache folder is writable: set NUMBA_CACHE_DIR to one that is")
    click.echo(f"cached in {' and '.join(filled)} ({time.monotonic() - start:.1f} s)")
