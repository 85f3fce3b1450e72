import pytest
from click.testing import CliRunner

from streamllm.cli import main
from tests.logs.reading import arm, write_csv


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in a folder that has run.csv. Returns its output, or its one-line error."""
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "run.csv", *arm(2000))

    def cli(line, fails=False):
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        if not fails:
            return result.stdout
        (error,) = result.stderr.splitlines()
        return error

    return cli
