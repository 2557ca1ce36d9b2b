import json

import pytest

from driftcl.cli import main


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    """Serve a file with this content. Return the answers and the messages."""
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, name="input", status=0):
        (tmp_path / name).write_bytes(content.encode())
        assert main(["run", "--target", "y", "--checkpoint", "model", name, *flags]) == status
        captured = capfd.readouterr()
        return [json.loads(line) for line in captured.out.splitlines()], captured.err

    return run
