import pytest

from driftcl.cli import main


@pytest.mark.slow
def test_the_demo_shows_driftcl_ahead_and_draws(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    table = capsys.readouterr().out.split("\n\n")[1].splitlines()
    ours, once, river = ([float(cell) for cell in line.split()[-3:]] for line in table[2:])
    assert ours[0] < min(once[0], river[0])
    assert ours[1] < min(once[1], river[1])
    assert ours[2] < river[2]
    assert (tmp_path / "driftcl-demo.png").read_bytes().startswith(b"\x89PNG")
