"""Many logs at once, each with a model of its own, on joblib."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import joblib

from streamllm.errors import StreamllmError
from streamllm.logs.replay import Result, Settings, replay_log

CONNECT_TIMEOUT = 10


def replay_logs(
    paths: Sequence[Path], settings: Settings, jobs: int | None = None, cluster: str | None = None
) -> Iterator[Result | Exception]:
    """In the order of `paths`. A Dask cluster's workers must see the files at the same paths."""
    tasks = [joblib.delayed(_attempt)(path.absolute(), settings) for path in paths]
    if cluster is None:
        n_jobs = min(jobs or joblib.cpu_count(), len(paths))
        yield from joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(tasks)
        return
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(cluster, timeout=CONNECT_TIMEOUT))
            client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise StreamllmError(f"no Dask cluster with workers at {cluster}: {error}") from error
        stack.enter_context(joblib.parallel_config(backend="dask"))
        yield from joblib.Parallel(jobs or -1, return_as="generator", batch_size=1)(tasks)


def _attempt(path: Path, settings: Settings) -> Result | Exception:
    """One unreadable log must not cost the results of the others."""
    try:
        return replay_log(path, settings)
    except (StreamllmError, OSError, ModuleNotFoundError) as error:
        return error
