import pytest

from driftcl.cli import main


@pytest.mark.slow
def test_the_demo_shows_driftcl_ahead_and_draws(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    parts = capsys.readouterr().out.split("\n\n")
    table, late = parts[1].splitlines(), parts[4].splitlines()
    late_boosted, late_adaptive, late_river = (float(line.split()[-1]) for line in late[2:])
    assert late_boosted < late_adaptive < late_river
    boosted, adaptive, _, river = (float(line.split()[-3]) for line in table[2:])
    assert boosted < adaptive < river
    assert (tmp_path / "driftcl-demo.png").read_bytes().startswith(b"\x89PNG")
