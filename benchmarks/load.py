"""A class presses Run at once: many clients against a server that this starts on localhost.

Each answer must equal that of the same request, run alone on a second, fresh server.
"""

import math
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import psutil
import typer
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.serving import Server, serving
from vlmcd.examples import ASK_EXAMPLES
from vlmcd.settings import DEFAULT_MODEL

CANCELLED, BAD = 0.1, 0.1  # shares of the requests
METHODS = ("vscode", "vscode", "vscode-e", "vcd", "icd", "plain", "edge")
TOLERANCE = 1e-3  # for distances and probabilities, whose last digits depend on the batch that made them
MOST_GROWTH = 0.1


@dataclass(frozen=True)
class Request:
    endpoint: str
    picture: Path
    arguments: dict[str, Any] = field(default_factory=dict)
    refusal: str = ""  # for bad input: words that its message must have

    def submit(self, client: Client) -> Any:
        return client.submit(image=handle_file(self.picture), api_name=self.endpoint, **self.arguments)


def good_requests(pictures: int, tokens: int) -> list[Request]:
    requests = []
    for example in ASK_EXAMPLES[:pictures]:
        for number, method in enumerate(METHODS):
            settings = {"sample": number % 2 == 1, "seed": int(number == 1), "max_new_tokens": tokens}
            question = {"question": example.question, "style": example.style if number < 2 else "free"}
            requests.append(
                Request("/ask", example.picture, question | {"method": method, "settings": settings})
            )
        requests += [
            Request("/caption", example.picture, {"settings": {"max_new_tokens": tokens, "sample": sample}})
            for sample in (False, True)
        ]
    return requests


def bad_requests(folder: Path) -> list[Request]:
    picture, damaged = ASK_EXAMPLES[0].picture, folder / "damaged.jpg"
    damaged.write_bytes(picture.read_bytes()[:200])
    return [
        Request("/caption", damaged, refusal="damaged.jpg"),
        Request("/ask", picture, {"question": " "}, "empty"),
        Request("/ask", picture, {"question": "why " * 600}, "limit"),
        Request("/ask", picture, {"question": "Why?", "method": "guess"}, "no method"),
        Request("/ask", picture, {"question": "Why?", "settings": {"alpha": -1}}, "alpha"),
    ]


def same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        # Of a view's likeliest tokens only the first is compared: those near zero swap places by rounding.
        first = {"top": slice(1)}
        return a.keys() == b.keys() and all(
            same(a[k][first[k]], b[k][first[k]]) if k in first else same(a[k], b[k]) for k in a
        )
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return math.isclose(a, b, abs_tol=TOLERANCE) if isinstance(a, float) else a == b


def connect(server: Server) -> Client:
    return Client(server.url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 60})


@dataclass
class Run:
    server: Server
    outcomes: list[str] = field(default_factory=list)
    answers: list[tuple[Request, Any]] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)  # after each request

    def attempt(self, client: Client, request: Request, cancel_after: float | None) -> str:
        start, job = time.perf_counter(), request.submit(client)
        if cancel_after is not None:
            time.sleep(cancel_after)
            job.cancel()
        try:
            result = job.result()
        except CancelledError:
            return "cancelled"
        except Exception as error:
            if cancel_after is not None and isinstance(error, KeyError):  # gradio_client, on an empty result
                return "cancelled"
            refused = isinstance(error, AppError) and request.refusal and request.refusal in str(error)
            return "refused, as it should be" if refused else f"UNEXPLAINED: {error!r}"
        if cancel_after is not None:
            return "cancelled"
        self.answers.append((request, result))
        self.seconds.append(time.perf_counter() - start)
        return "UNEXPLAINED: bad input was answered" if request.refusal else "answered"

    def visit(self, plan: list[tuple[Request, float | None]]) -> None:
        client = connect(self.server)
        for request, cancel_after in plan:
            self.outcomes.append(self.attempt(client, request, cancel_after))
            self.megabytes.append(psutil.Process(self.server.process.pid).memory_info().rss / 1e6)
        client.close()


def main(
    model: Annotated[str, typer.Option(help="A Hub id or a folder.")] = DEFAULT_MODEL,
    clients: int = 8,
    requests: int = 80,
    pictures: int = 3,
    tokens: int = 16,
    seed: int = 0,
) -> None:
    generator = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        good, bad = good_requests(pictures, tokens), bad_requests(folder)
        plan = [
            (
                generator.choice(bad if draw < BAD else good),
                generator.random() if draw > 1 - CANCELLED else None,
            )
            for draw in (generator.random() for _ in range(requests))
        ]
        with serving(model, folder) as server, ThreadPoolExecutor(clients) as pool:
            run = Run(server)
            list(pool.map(run.visit, [plan[client::clients] for client in range(clients)]))
            log = server.log.read_text()
        with serving(model, folder) as server:
            client = connect(server)
            asked = {id(request): request for request, _ in run.answers}
            alone = {key: request.submit(client).result() for key, request in asked.items()}
            client.close()

    different = [request for request, result in run.answers if not same(result, alone[id(request)])]
    tracebacks = log.count("Traceback")
    early, late = run.megabytes[requests // 3 - 1], run.megabytes[-1]
    print(f"{clients} clients, {requests} requests, {model}\n\n| | |\n|---|---|")
    for outcome, count in Counter(run.outcomes).most_common():
        print(f"| {outcome[0].upper()}{outcome[1:]} | {count} |")
    print(f"| Answers that differ from the same request alone | {len(different)} |")
    print(f"| Tracebacks in the server's log | {tracebacks} |")
    print(f"| Wait for an answer: median, longest | {median(run.seconds):.1f} s, {max(run.seconds):.1f} s |")
    print(f"| Memory after {requests // 3} and {requests} requests | {early:.0f} MB, {late:.0f} MB |")
    for request in different:
        print(f"Differs: {request}")
    if tracebacks:
        print(log)
    unexplained = any(outcome.startswith("UNEXPLAINED") for outcome in run.outcomes)
    if different or tracebacks or unexplained or late > (1 + MOST_GROWTH) * early:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
