"""ZeroGPU Spaces: one model loads at start-up, and each job runs in a forked worker that has the GPU."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from vlmcd.errors import VlmcdError

if TYPE_CHECKING:
    from vlmcd.model import Model

SECONDS = 60  # a job's limit; a visitor must have this much quota left to start one
Runner = Callable[..., Generator[Any, None, None]]


def runner(load: Callable[[], "Model"]) -> Runner:
    """Gives `run(job, *args)`. Call it before the page launches, which is when ZeroGPU takes the weights."""
    import spaces  # before anything touches CUDA, which it stands in for until the fork

    model = load()

    @spaces.GPU(duration=SECONDS)
    def in_worker(job: Callable[..., Iterator[Any]], args: tuple[Any, ...]) -> Iterator[Any]:
        try:
            yield from job(model, *args)
        except VlmcdError as error:
            yield error  # raised, it would arrive as its class's name alone

    def run(job: Callable[..., Iterator[Any]], *args: Any) -> Generator[Any, None, None]:
        with closing(in_worker(job, args)) as results:
            for result in results:
                if isinstance(result, VlmcdError):
                    raise result
                yield result

    return run
