"""The page's first result on a million rows, against the command's, in one run.

Run from the project's root, on Linux or macOS: `uv run --group dev python -m benchmarks.serve`.
The page's cost is the CPU time of the server and its worker, from their start: the upload, the
step of columns and the report. Exits with 1 if that is over 1.5 times the command's.
"""

import json
import os
import statistics
import subprocess
import sys
import time

import httpx2
import psutil

from benchmarks.speed import ROUNDS, WORK, cost, log_file

MOST = 1.5
EVENHAND = [sys.executable, "-m", "evenhand"]


def main() -> None:
    WORK.mkdir(exist_ok=True)
    log = log_file(10**6)
    command = [*EVENHAND, "audit", log, "--out", WORK / "report.html"]
    rounds = [(*page_costs(log), cost(command).seconds) for _ in range(ROUNDS + 1)][1:]
    first, change, other = map(statistics.median, zip(*rounds, strict=True))
    met = first / other <= MOST
    print(
        f"First result: {first:.2f} CPU s; command {other:.2f} CPU s; ratio {first / other:.2f}, "
        f"target {MOST}: {'met' if met else 'MISSED'}. A changed choice: {change:.2f} CPU s"
    )
    sys.exit(0 if met else 1)


def page_costs(log) -> tuple[float, float]:
    """CPU seconds up to the first result, and then for one changed choice."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    server = psutil.Popen(
        [*EVENHAND, "serve", "--no-browser"], stdout=subprocess.PIPE, text=True, env=environment
    )
    try:
        address = server.stdout.readline().split()[-1]
        with httpx2.Client(base_url=address, trust_env=False, timeout=None) as client:

            def spent_by(page: str, mark: str) -> float:
                while (response := client.get(page, follow_redirects=True)).status_code == 202:
                    time.sleep(0.2)
                if mark not in response.text:
                    sys.exit(f"The page does not show {mark}.")
                return sum(sum(one.cpu_times()[:2]) for one in (server, *server.children()))

            audit = f"audits/{client.post('audits').text.rpartition('/')[2]}"
            with log.open("rb") as content:
                client.post(f"{audit}/upload", params={"name": log.name}, content=content)
            spent_by(audit, "1,000,000")
            first = spent_by(f"{audit}/result", "1,000,000 people")
            client.post(
                f"{audit}/labels", content=json.dumps([["group", "sex", "male"], "unknown"])
            )
            return first, spent_by(f"{audit}/labels", "1,000,000") - first
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    main()
