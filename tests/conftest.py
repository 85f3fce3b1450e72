from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party recordings and reference results beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "streams").is_dir():
        pytest.skip("needs the recordings in ../shared, which are not part of this repository")
    return folder
