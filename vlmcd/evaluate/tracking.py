"""Progress bars. The command draws them with Rich, and Python with tqdm."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from vlmcd import progress

Track = Callable[[Sequence[Any], str], Iterable[Any]]  # wraps a loop in a progress bar with this title


def untracked(steps: Sequence[Any], title: str) -> Iterable[Any]:
    return steps


@contextmanager
def tracking_reports(track: Track) -> Iterator[None]:
    """Shows the calls to `progress.report` inside the block, as a bar of 100 steps for each status."""
    title = ""
    done = 0
    bar: Iterator[int] = iter(())

    def show(status: str, share: float | None) -> None:
        nonlocal title, done, bar
        if status != title:
            stack.close()
            steps = (step for step in track(range(100), status))
            bar = stack.enter_context(closing(steps))
            title = status
            done = 0
        while done < 100 * (share or 0):
            done = next(bar, 99) + 1

    with ExitStack() as stack, progress.listening(show):
        yield
