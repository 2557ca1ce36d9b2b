"""Load `driftcl serve` with wrk, beside a bare Starlette app that holds River's linear model."""

from __future__ import annotations

import contextlib
import json
import logging
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import common

from driftcl import streams
from driftcl.serving import Service

CONNECTIONS, BATCH = 16, 100
BARE_APP = """
import socket, sys, orjson, uvicorn
from river import linear_model, preprocessing
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

model, waiting = preprocessing.StandardScaler() | linear_model.LinearRegression(), {}

def answer(x):
    waiting[x.pop("id")] = x
    return {"prediction": model.predict_one(x)}

async def predict(request):
    rows = orjson.loads(await request.body())
    found = list(map(answer, rows)) if type(rows) is list else answer(rows)
    return Response(orjson.dumps(found), media_type="application/json")

async def learn(request):
    label = orjson.loads(await request.body())
    if label["id"] in waiting:
        model.learn_one(waiting.pop(label["id"]), label["y"])
    return Response(b'{"status":"joined"}', media_type="application/json")

routes = [Route(f"/{route.__name__}", route, methods=["POST"]) for route in (predict, learn)]
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"serving on :{listener.getsockname()[1]}", file=sys.stderr, flush=True)
config = uvicorn.Config(Starlette(routes=routes), log_config=None, access_log=False)
uvicorn.Server(config).run([listener])
"""
# Its arguments: the file of rows, the rows in a request, whether labels follow, and the client.
SCRIPT = """
local rows, targets, n, turn, size, learns, client = {}, {}, 0, 0
function init(args)
  size, learns, client = tonumber(args[2]), args[3] == "True", args[4]
  for line in io.lines(args[1]) do
    targets[#targets + 1], rows[#rows + 1] = line:match("(%S+) {(.*)")
  end
end
function request()
  turn = turn + 1
  if learns and turn % 2 == 0 and n > 100 then
    local y = targets[(n - 100) % #rows + 1]
    local label = string.format('{"id":"%s-%d","y":%s}', client, n - 100, y)
    return wrk.format("POST", "/learn", nil, label)
  end
  local parts = {}
  for i = 1, size do
    n = n + 1
    parts[i] = string.format('{"id":"%s-%d",%s', client, n, rows[n % #rows + 1])
  end
  local body = size == 1 and parts[1] or "[" .. table.concat(parts, ",") .. "]"
  return wrk.format("POST", "/predict", nil, body)
end
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


@contextlib.contextmanager
def server(*arguments: str) -> Iterator[str]:
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as child:
        try:
            port = next(line for line in child.stderr if "serving" in line).rpartition(":")[2]
            yield f"http://127.0.0.1:{port.strip()}"
        finally:
            child.send_signal(signal.SIGTERM)
            child.communicate()


def load(url: str, folder: Path, seconds: int, size: int, learns: bool) -> tuple[float, float]:
    """Rows and labels a second, and the 99th percentile of /predict in milliseconds."""
    clients, rate = [], 0.0
    for sends_labels in (learns, False):
        command = ["wrk", "-t1", f"-c{CONNECTIONS // 2}", f"-d{seconds}s", f"-s{folder}/lua", url]
        command += ["--", f"{folder}/rows", str(size), str(sends_labels), str(len(clients))]
        clients.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    for client in clients:
        output = client.communicate()[0]
        requests, latency, n_failed = map(float, output.splitlines()[-1].split())
        if n_failed:
            raise RuntimeError(output)
        rate += requests * size
    return rate, latency


def main(folder: Path, quick: bool) -> None:
    stream = streams.RelatedRegressionTasks(10, 300 if quick else 3000, 10)
    rows = [({f"x{j}": round(v, 6) for j, v in x.items()}, y) for x, y in stream]
    (folder / "rows").write_text("".join(f"{y} {json.dumps(x)}\n" for x, y in rows))
    (folder / "lua").write_text(SCRIPT)
    cases = {"predict": (1, False), f"predict {BATCH} at a time": (BATCH, False)}
    cases["predict, learn and save"] = (1, True)
    cells = []
    for number, (name, case) in enumerate(cases.items()):
        with Service(path := folder / f"{number}.driftcl", target="y", id="id") as service:
            service.learn([x | {"id": -i, "y": y} for i, (x, y) in enumerate(rows)])
        command = ["-m", "driftcl", "serve", f"--checkpoint={path}", "--port=0"]
        with server(*command, *["--save-seconds=5"] * case[1]) as url:
            rate, latency = load(url, folder, 1 if quick else 20, *case)
            with urllib.request.urlopen(f"{url}/status") as reply:
                assert (json.load(reply)["rows_learnt"] > len(rows)) == case[1]
        with server("-c", BARE_APP) as url:
            bare_rate, bare_latency = load(url, folder, 1 if quick else 20, *case)
        rates = [f"{rate:,.0f}", f"{bare_rate:,.0f}", f"{rate / bare_rate:.2f}"]
        cells.append([name, *rates, f"{latency:.1f}", f"{bare_latency:.1f}"])
    header = ["Load", "driftcl serve", "Bare app", "Ratio", "99th percentile, ms", "Bare app, ms"]
    common.table(f"Rows and labels a second, on {CONNECTIONS} connections", header, cells)


if __name__ == "__main__":
    logging.disable()  # the alarms
    is_quick = common.parser(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), is_quick)
