"""A language model behind an OpenAI-compatible endpoint that the user names."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urlsplit

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.extra import extra_module
from vlmcd.evaluate.model_metrics.memo import Memo

KEY_VARIABLE = "VLMCD_JUDGE_KEY"  # our own, so that a key for one service never goes to another
REQUESTS_AT_ONCE = 4
TRIES = 3  # for a reply that can be read
RETRIES, BACKOFF_SECONDS = 5, 1.0  # for a server that is busy or out of reach
TIMEOUT_SECONDS = (10, 300)  # to connect, and to answer
MOST_FAILURES_AT_FIRST = 12

Reading = TypeVar("Reading")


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
        self.model, self._url = model, parts._replace(path=path).geturl()
        self._host = parts.netloc.rpartition("@")[2]  # the rest of an address may hold a secret
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise VlmcdError(f"{KEY_VARIABLE} holds a character that no key has: copy the key again.")
        self._requests = requests = extra_module("requests")
        retry = requests.adapters.Retry(
            RETRIES,
            backoff_factor=BACKOFF_SECONDS,
            allowed_methods=["POST"],
            status_forcelist=[408, 429, 500, 502, 503, 504],
            raise_on_status=False,
        )
        self._session = requests.Session()
        self._session.mount(f"{parts.scheme}://", requests.adapters.HTTPAdapter(max_retries=retry))

    def ask_all(
        self, prompts: Sequence[str], read: Callable[[str], Reading], memo: Memo, status: str
    ) -> dict[str, Reading]:
        """What `read` makes of each prompt's reply. It raises ValueError for a refusal or a bad reply.

        Prompts that only get such replies are left out, and are asked again next time.
        """
        replies = memo.of(self._host, self.model)
        waiting = [prompt for prompt in dict.fromkeys(prompts) if prompt not in replies]
        none_read = len(waiting) == len(set(prompts))

        def ask(prompt: str) -> None:
            for _ in range(TRIES):
                try:
                    read(reply := self._reply(prompt))
                except ValueError:
                    continue
                replies[prompt] = reply
                return

        pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
        try:
            for done, _ in enumerate(pool.map(ask, waiting), 1):
                progress.report(status, done / len(waiting))
                none_read = none_read and waiting[done - 1] not in replies
                if none_read and done == min(MOST_FAILURES_AT_FIRST, len(waiting)):
                    raise VlmcdError(
                        f"{self.model} at {self._host} refused all of its first {done * TRIES} requests, "
                        "or did not answer in the form asked for: choose another model."
                    )
        finally:
            pool.shutdown(cancel_futures=True)
        return {prompt: read(replies[prompt]) for prompt in prompts if prompt in replies}

    def _reply(self, prompt: str) -> str:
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
        if response.status_code == HTTPStatus.BAD_REQUEST:
            raise ValueError("a content filter, or too long a text")
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise self._stopped(f"wants a valid key in {KEY_VARIABLE}")
        if response.status_code == HTTPStatus.NOT_FOUND:
            raise self._stopped(f"has no model {self.model} at that address, which usually ends in /v1")
        if response.status_code != HTTPStatus.OK:
            raise self._stopped(f"answered with status {response.status_code}")
        try:
            return response.json()["choices"][0]["message"]["content"].strip()
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("no text in the reply") from error

    def _stopped(self, fault: str) -> VlmcdError:
        return VlmcdError(f"{self._host} {fault}: replies so far are kept, and the same command resumes.")
