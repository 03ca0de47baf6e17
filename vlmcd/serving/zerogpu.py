"""ZeroGPU Spaces: one model loads at start-up, and each job runs in a forked worker that has the GPU."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import VARIANTS
from vlmcd.models.memory import GB
from vlmcd.settings import Settings

if TYPE_CHECKING:
    from vlmcd.model import Model

# A visitor needs a job's whole duration left in their quota, and a job that overruns it is ended.
MOST_SECONDS = 60
START_SECONDS = 6  # a new worker, and the views
SECONDS_PER_GIGABYTE = 0.5  # for the weights to reach the GPU
SECONDS_PER_TOKEN = 0.04  # without a CUDA graph, whatever the model's size
REWRITING_SECONDS = 30  # for a method that calls other models, or writes its text several times

Runner = Callable[..., Generator[Any, None, None]]


def seconds_needed(weight_bytes: int, args: Sequence[Any]) -> int:
    """About how long a job takes, from the settings, methods and caption variants among its arguments."""
    held = (getattr(arg, "settings", arg) for arg in args)
    settings = next((one for one in held if isinstance(one, Settings)), None)
    if settings is None:
        return MOST_SECONDS
    listed = (item for arg in args for item in (arg if isinstance(arg, list | tuple) else [arg]))
    words = [item for item in listed if isinstance(item, str)]
    names = [VARIANTS[word].method if word in VARIANTS else word.partition("-")[2] for word in words]
    methods = [METHODS[name] for name in (*words, *names) if name in METHODS]
    texts = len(words) if settings.beams > 1 else 1  # beam searches take turns, and all else shares a batch
    seconds = START_SECONDS + SECONDS_PER_GIGABYTE * weight_bytes / GB
    seconds += SECONDS_PER_TOKEN * settings.max_new_tokens * max(1, texts)
    seconds += REWRITING_SECONDS * any(method.detects or method.revise for method in methods)
    return min(MOST_SECONDS, math.ceil(seconds))


def runner(load: Callable[[], "Model"]) -> Runner:
    """Gives `run(job, *args)`. Call it before the page launches, which is when ZeroGPU takes the weights."""
    import spaces  # before anything touches CUDA, which it stands in for until the fork

    model = load()
    weight_bytes = model.backend.family.model.get_memory_footprint()

    @spaces.GPU(duration=lambda job, args: seconds_needed(weight_bytes, args))
    def in_worker(job: Callable[..., Iterator[Any]], args: tuple[Any, ...]) -> Iterator[Any]:
        try:
            yield from job(model, *args)
        except VlmcdError as error:
            yield error  # raised, it would arrive as its class's name alone

    def run(job: Callable[..., Iterator[Any]], *args: Any) -> Generator[Any, None, None]:
        try:
            with closing(in_worker(job, args)) as results:
                for result in results:
                    if isinstance(result, VlmcdError):
                        raise result
                    yield result
        except Exception as error:
            if not (title := getattr(error, "title", "")).startswith("ZeroGPU"):
                raise
            message = str(getattr(error, "message", "")).strip(" .")  # a Gradio error, meant for the visitor
            raise VlmcdError(f"{title}: {message}.") from None

    return run
