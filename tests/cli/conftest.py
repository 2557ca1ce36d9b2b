import json

import pytest

from driftcl.cli import main


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    """Serve a file with this content, by default with the linear model. Return what it writes."""
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, name="input", status=0):
        (tmp_path / name).write_bytes(content.encode())
        is_new = "--checkpoint" in str(flags) or not (tmp_path / "model").exists()
        if is_new and "--model" not in str(flags):
            flags += ("--model", "adaptive")
        assert main(["run", "--target", "y", "--checkpoint", "model", name, *flags]) == status
        captured = capfd.readouterr()
        return [json.loads(line) for line in captured.out.splitlines()], captured.err

    return run
