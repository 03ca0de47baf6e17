"""The client of the judge: a language model behind an OpenAI-compatible endpoint that the user names."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.model_metrics.replies import ReplyCache
from vlmcd.evaluate.optional import import_optional

KEY_VARIABLE = "VLMCD_JUDGE_KEY"  # not OPENAI_API_KEY, which must never be sent to another service
REQUESTS_AT_ONCE = 4
TRIES = 3  # how often a prompt is sent while its replies cannot be parsed
RETRIES = 5  # how often a request is repeated while the server is busy or unreachable
BACKOFF_SECONDS = 1.0
TIMEOUT_SECONDS = (10, 300)  # to connect, and to answer
MOST_FAILURES_IN_A_ROW = 12

_BUSY_STATUSES = (408, 429, *range(500, 600))
_REJECTED_STATUSES = (400, 413, 422)  # may concern one prompt only, as with a content filter or a long text
_UNPARSABLE = "the reply was not in the form asked for"

Parsed = TypeVar("Parsed")


class _Rejected(Exception):
    """The server would not take a prompt. The message is its reason."""


class JudgeClient:
    def __init__(self, url: str, model: str) -> None:
        try:
            parts = urlsplit(url.strip())
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise VlmcdError("The endpoint must be a web address, such as http://localhost:8000/v1.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.model = model
        self._url = parts._replace(path=path).geturl()
        self._host = parts.netloc.rpartition("@")[2]  # the rest of an address may hold a secret
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise VlmcdError(f"{KEY_VARIABLE} holds a character that no key has: copy the key again.")
        query_values = (value for _, value in parse_qsl(parts.query))
        self._private = [self._key, parts.password, self._host, *query_values]
        self._requests = requests = import_optional("requests")
        retry = requests.adapters.Retry(
            RETRIES,
            backoff_factor=BACKOFF_SECONDS,
            allowed_methods=["POST"],
            status_forcelist=_BUSY_STATUSES,
            raise_on_status=False,
        )
        self._session = requests.Session()
        self._session.mount(f"{parts.scheme}://", requests.adapters.HTTPAdapter(max_retries=retry))

    def ask_all(
        self, prompts: Sequence[str], parse: Callable[[str], Parsed], cache: Path, status: str
    ) -> tuple[dict[str, Parsed], str]:
        """Returns the parsed replies by prompt, and a note on how many prompts got none and why.

        `parse` raises ValueError for an unusable reply. Prompts without a reply are sent again next time.
        """
        replies = ReplyCache(cache, self._host, self.model)
        prompts = list(dict.fromkeys(prompts))
        waiting = [prompt for prompt in prompts if prompt not in replies]

        def ask(prompt: str) -> str | None:
            """Stores the reply, or returns the reason that there is none."""
            for _ in range(TRIES):
                try:
                    parse(reply := self._reply(prompt))
                except _Rejected as rejection:
                    return str(rejection)
                except ValueError:
                    continue
                replies[prompt] = reply
                return None
            return _UNPARSABLE

        failures: Counter[str] = Counter()
        in_a_row = 0
        pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
        try:
            for done, reason in enumerate(pool.map(ask, waiting), 1):
                progress.report(status, done / len(waiting))
                in_a_row = in_a_row + 1 if reason else 0
                failures.update([reason] if reason else [])
                if in_a_row == MOST_FAILURES_IN_A_ROW or (failures and done == len(waiting)):
                    self._check_server([prompt for prompt in prompts if prompt in replies], failures)
                    in_a_row = 0
        finally:
            pool.shutdown(cancel_futures=True)
        reasons = "; ".join(f"{count:,} times {reason}" for reason, count in failures.most_common(3))
        note = f" {failures.total():,} of {len(prompts):,} prompts got no usable reply ({reasons})."
        return {p: parse(replies[p]) for p in prompts if p in replies}, note if failures else ""

    def _check_server(self, answered: Sequence[str], failures: Counter[str]) -> None:
        """Repeats a prompt that worked before, and stops the run if the server now rejects that too."""
        if not answered:
            [(reason, _)] = failures.most_common(1)
            raise self._stopped(f"gave no usable reply to the first {failures.total()} prompts ({reason})")
        try:
            if set(failures) != {_UNPARSABLE}:
                self._reply(answered[0])
        except _Rejected as rejection:
            raise self._stopped(f"now rejects a prompt that it took before ({rejection})") from None

    def _reply(self, prompt: str) -> str:
        """The reply's text, which is empty if the response has none."""
        try:
            response = self._session.post(
                self._url,
                json={"model": self.model, "messages": [{"role": "user", "content": prompt}]},
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,  # captions go only where the user said
            )
        except self._requests.RequestException:
            raise self._stopped("did not answer") from None
        if response.status_code in _REJECTED_STATUSES:
            raise _Rejected(self._reason(response))
        if response.status_code != 200:
            wants_key = f"wants a valid key in {KEY_VARIABLE}"
            no_model = f"has no model {self.model} at that address, which usually ends in /v1"
            fault = {401: wants_key, 403: wants_key, 404: no_model}.get(response.status_code, "failed")
            raise self._stopped(f"{fault} ({self._reason(response)})")
        try:
            return response.json()["choices"][0]["message"]["content"].strip()
        except (LookupError, TypeError, AttributeError, ValueError):
            return ""

    def _reason(self, response: Any) -> str:
        """The status and the server's message. Reports show it, so the key and the address are removed."""
        try:
            message = str(response.json()["error"]["message"])
        except (LookupError, TypeError, ValueError):
            message = response.text
        for private in filter(None, self._private):
            message = message.replace(private, "…")
        message = "".join(filter(str.isprintable, " ".join(message.split())))
        return f"status {response.status_code}: {message[:200]}".removesuffix(": ")

    def _stopped(self, fault: str) -> VlmcdError:
        return VlmcdError(f"{self._host} {fault}: replies so far are kept, and the same command resumes.")
