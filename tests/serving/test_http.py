"""`driftcl serve`, with a real server and client on loopback."""

import concurrent.futures
import contextlib
import http.client
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

import driftcl
from driftcl.cli import main
from driftcl.serving import Service
from tests.serving.streams import flights, messages, saved, send

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
COLUMNS, TOKEN = ("--target=y", "--id=n"), "s3cret-of-the-test"


class Server:
    def __init__(self, path, *flags, token=""):
        command = [sys.executable, "-m", "driftcl", "serve", f"--checkpoint={path}", "--port=0"]
        environment = os.environ | {"DRIFTCL_TOKEN": token}
        self.process = subprocess.Popen(
            [*command, *flags], stderr=subprocess.PIPE, text=True, env=environment
        )
        self.greeting = next(line for line in self.process.stderr if "driftcl:" in line)
        self.port = int(self.greeting.rpartition(":")[2])
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def ask(self, path, body=None, **headers):
        """The status and the reply."""
        body = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request("GET" if body is None else "POST", path, body, self.headers | headers)
            reply = link.getresponse()
            is_json = reply.headers["content-type"] == "application/json"
            return reply.status, (json.loads if is_json else bytes.decode)(reply.read())

    def send(self, line):
        status, reply = self.ask("/learn" if "y" in line else "/predict", line)
        assert status == 200
        return reply

    def stop(self):
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "m"
    with Server(path, *COLUMNS, "--interval=0.9", "--allow-host=models", token=TOKEN) as server:
        for line in messages(100):
            server.send(line)
        yield server
        assert TOKEN not in server.greeting + server.stop()


def test_it_serves_as_a_service_does_and_saves_on_sigterm(tmp_path):
    lines = messages(60)
    with Service(tmp_path / "other", target="y", id="n") as service:
        expected = [{"status": it} if it == "joined" else it for it in send(service, lines)]
        batch = [row for row, _ in flights(70)][60:]
        answers = service.predict(batch, explain=3)
    with Server(tmp_path / "m", *COLUMNS) as server:
        assert "http://127.0.0.1:" in server.greeting
        assert list(map(server.send, lines)) == expected
        assert server.ask("/predict?explain=3", batch) == (200, answers)
        assert server.ask("/status")[1]["rows_waiting"] == 17
        server.stop()
        assert server.process.returncode == 0
    assert saved(tmp_path / "m") == saved(tmp_path / "other")


def test_metrics_cover_the_loss_the_join_and_the_latency(server):
    families = text_string_to_metric_families(server.ask("/metrics")[1])
    found = {
        (it.name, *it.labels.values()): it.value for family in families for it in family.samples
    }
    assert found["driftcl_loss", "recent"] < 0.5 * found["driftcl_naive_loss", "recent"]
    assert 0.7 < found["driftcl_coverage", "recent"] <= 1
    assert found["driftcl_rows_waiting",] == server.ask("/status")[1]["rows_waiting"] >= 7
    assert found["driftcl_request_latency_seconds_count", "/predict"] >= 100
    assert ("driftcl_alarms_total",) in found


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "example.test"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "models:80"}, 200),
    ],
    ids=str,
)
def test_the_token_the_host_and_the_origin_are_checked(server, headers, status):
    assert server.ask("/status", **headers)[0] == status
    assert server.ask("/predict", {"a": 1}, **headers)[0] == status
    assert server.ask("/healthz", **headers)[0] == (200 if status == 401 else status)


@pytest.mark.parametrize(
    ("body", "status", "problem"),
    [
        (b"{", 400, "cannot be read"),
        (b"\xff", 400, "cannot be read"),
        (b'{"a": 1, "a": 2, "y": 1}', 400, "twice"),
        (b'{"carrier": "\\ud800", "y": 1}', 400, "cannot be read"),
        (b"[" * 100_000, 400, "deep"),
        (pickle.dumps({"y": 1}), 400, "cannot be read"),
        ([{}] * 10_001, 413, "10,000 rows"),
        (7, 422, "must map"),
        ([{"n": 99, "y": 1}, {"a": "many", "y": 1}], 422, "'a'"),
    ],
    ids=range(9),
)
def test_a_bad_body_is_refused_and_changes_nothing(server, body, status, problem):
    before = server.ask("/status")[1]["rows_read"]
    found, reply = server.ask("/learn", body)
    assert (found, problem in reply["error"]) == (status, True)
    assert server.ask("/status")[1]["rows_read"] == before


def test_a_long_body_is_refused_before_it_is_sent(server):
    assert server.ask("/learn", b"", **{"Content-Length": str(10**9)})[0] == 413


def test_a_request_with_the_same_key_is_learnt_once(server):
    replies = [server.ask("/learn", {"a": 1, "y": 2}, **{"Idempotency-Key": "k"}) for _ in "ab"]
    assert replies == [(200, {"status": "learnt"}), (200, {"status": "repeated"})]


def test_it_refuses_to_start_unsafely(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("DRIFTCL_TOKEN", raising=False)
    flags = ["serve", f"--checkpoint={tmp_path}/m", "--target=y"]
    assert main([*flags, "--host=0.0.0.0"]) == 2
    assert "needs a token" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main([*flags, "--token=secret"])
    assert not list(tmp_path.iterdir())
    from river import linear_model

    driftcl.save(linear_model.LinearRegression(), tmp_path / "m", allow_pickle=True)
    with pytest.raises(ValueError, match="pickled part"):
        Service(tmp_path / "m", target="y")


def test_the_page_keeps_a_columns_name_as_text():
    from driftcl.serving import _openapi

    flags = {"target": "<script>", "id": None, "task": None}
    assert "<script>" not in _openapi.page(_openapi.document(flags, False))


def test_a_replica_follows_the_checkpoint_and_changes_nothing(tmp_path):
    row, lines = {"n": "new", "a": 1.0, "b": 0.0}, messages(80)
    with Service(tmp_path / "m", target="y", id="n") as service:
        with Server(tmp_path / "m", "--follow") as replica:
            assert replica.send(row)["prediction"] == 0
            send(service, lines)
            service.save()
            content = (tmp_path / "m").read_bytes()
            while replica.ask("/status")[1]["rows_learnt"] < 73:
                time.sleep(0.05)
            assert replica.send(row)["prediction"] == service.predict(row)["prediction"]
            assert replica.ask("/learn", {"n": 79, "y": 1})[0] == 403
            replica.stop()
        assert (tmp_path / "m").read_bytes() == content


@pytest.mark.slow
def test_kills_at_any_moment_end_as_an_unbroken_service(tmp_path):
    lines, moments, done = messages(1500), random.Random(0), 0
    for _ in range(6):
        with Server(tmp_path / "m", *COLUMNS, "--save-rows=70") as server:
            done = server.ask("/status")[1]["rows_read"] if done else 0
            threading.Timer(moments.uniform(0.05, 0.3), server.process.kill).start()
            acknowledged = done
            with contextlib.suppress(OSError, http.client.HTTPException):
                for line in lines[done:]:
                    server.send(line)
                    acknowledged += 1
            server.process.wait(60)
        with Service(tmp_path / "m") as service:
            done = service.status()["rows_read"]
        assert done - acknowledged in (0, 1)
    for name, rest in [("m", lines[done:]), ("unbroken", lines)]:
        with Service(tmp_path / name, target="y", id="n") as service:
            send(service, rest)
    assert saved(tmp_path / "m") == saved(tmp_path / "unbroken")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_clients_that_send_again_have_each_label_learnt_once(tmp_path, number):
    def work(pair):
        with contextlib.suppress(OSError, http.client.HTTPException):
            server.send(pair[0])
            return server.send(pair[1])["status"]

    left, n_acknowledged = list(flights(2000)), 0
    while left:
        with Server(tmp_path / "m", *COLUMNS, "--save-rows=200") as server:
            assert server.ask("/status")[1]["rows_learnt"] >= n_acknowledged
            (timer := threading.Timer(0.4, server.process.send_signal, [number])).start()
            with concurrent.futures.ThreadPoolExecutor(8) as pool:
                statuses = list(pool.map(work, left))
            timer.join()
            server.process.wait(60)
        left = [pair for pair, status in zip(left, statuses, strict=True) if status is None]
        n_acknowledged = 2000 - len(left)
    with Service(tmp_path / "m") as service:
        assert (service.status()["rows_learnt"], service.status()["rows_waiting"]) == (2000, 0)


@pytest.mark.slow
def test_schemathesis_finds_no_fault(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,ignored_auth"
    with Server(tmp_path / "m", *COLUMNS, token=TOKEN) as server:
        threading.Thread(target=server.process.stderr.read, daemon=True).start()
        command = [sys.executable, "-m", "schemathesis.cli", "run", "--seed=0", "--max-examples=60"]
        command += [f"--checks={checks},response_schema_conformance", "--no-color"]
        command += ["-H", f"Authorization: Bearer {TOKEN}"]
        command.append(f"http://127.0.0.1:{server.port}/openapi.json")
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        assert server.ask("/status")[1]["rows_learnt"] > 0
