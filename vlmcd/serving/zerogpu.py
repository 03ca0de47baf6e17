"""ZeroGPU Spaces: one model loads at start-up, and each job runs in a forked worker that has the GPU."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import VARIANTS
from vlmcd.models.memory import GB
from vlmcd.progress import listening
from vlmcd.settings import Settings

if TYPE_CHECKING:
    from vlmcd.model import Model

# Each job states its duration beforehand. The visitor needs that much quota, and ZeroGPU ends a longer job.
MOST_SECONDS = 60
START_SECONDS = 6  # to start a worker and encode the views
SECONDS_PER_GIGABYTE = 0.5  # for the weights to reach the GPU
SECONDS_PER_TOKEN = 0.04  # without a CUDA graph, whatever the model's size
REWRITING_SECONDS = 30  # for a method that calls other models, or writes its text several times

Runner = Callable[..., Generator[Any, None, None]]


def seconds_needed(weight_bytes: int, args: Sequence[Any]) -> int:
    """Estimates a job's duration from the settings, methods and caption variants among its arguments."""
    held = (getattr(arg, "settings", arg) for arg in args)
    settings = next((one for one in held if isinstance(one, Settings)), None)
    if settings is None:
        return MOST_SECONDS
    listed = (item for arg in args for item in (arg if isinstance(arg, list | tuple) else [arg]))
    words = [item for item in listed if isinstance(item, str)]
    names = [VARIANTS[word].method if word in VARIANTS else word.partition("-")[2] for word in words]
    methods = [METHODS[name] for name in (*words, *names) if name in METHODS]
    texts = len(words) if settings.beams > 1 else 1  # only beam searches do not share a batch
    seconds = START_SECONDS + SECONDS_PER_GIGABYTE * weight_bytes / GB
    seconds += SECONDS_PER_TOKEN * settings.max_new_tokens * max(1, texts)
    seconds += REWRITING_SECONDS * any(method.detects or method.revise for method in methods)
    return min(MOST_SECONDS, math.ceil(seconds))


def runner(load: Callable[[], "Model"]) -> Runner:
    """Returns `run(job, *args)`. Call it before the page launches, when ZeroGPU takes over the weights."""
    import spaces  # must come before any use of CUDA, which it emulates until a worker is forked

    model = load()
    weight_bytes = model.backend.family.model.get_memory_footprint()

    @spaces.GPU(duration=lambda job, args: seconds_needed(weight_bytes, args))
    def in_worker(job: Callable[..., Iterator[Any]], args: tuple[Any, ...]) -> Iterator[Any]:
        try:
            # The fork copied the progress listener of the job that started this worker. The worker runs later
            # jobs too, and that listener would stop them once its own job seemed abandoned.
            with listening(None):
                yield from job(model, *args)
        except VlmcdError as error:
            yield error  # `spaces` passes on only the class name of an exception that is raised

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
