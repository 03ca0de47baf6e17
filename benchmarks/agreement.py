"""Does precision `auto` keep VSCoDe's results? Compares it with `full` on POPE's questions."""

from pathlib import Path
from statistics import fmean

import typer

import vlmcd
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS


def main(pope: Path, questions: int = 200, model: str = vlmcd.DEFAULT_MODEL) -> None:
    benchmark = BENCHMARKS["pope"]
    distinct = {(item.picture, item.prompt): item for item in benchmark.read(pope, None)}
    items = [distinct[key] for key in sorted(distinct)[:questions]]
    models = vlmcd.load(model, "auto"), vlmcd.load(model, "full")
    errors, rows = [], []
    for item in items:
        picture = item.open_picture()
        fast, full = (one.ask(picture, item.prompt, style="yes-no", max_new_tokens=1) for one in models)
        errors += [abs(a.distance - b.distance) for a, b in zip(fast.views[1:], full.views[1:], strict=True)]
        rows.append(
            [getattr(fast, name) == getattr(full, name) for name in ("answer", "plain_answer", "selected")]
        )
    answer, plain, selected = map(fmean, zip(*rows, strict=True))
    photos = len({item.picture for item in items})
    print(f"{len(items)} questions on {photos} photos; {models[0].info.arithmetic}")
    print(f"Distance error: mean {fmean(errors):.4f}, largest {max(errors):.3f}")
    print(f"The same VSCoDe answer {answer:.1%}, plain answer {plain:.1%}, selected view {selected:.1%}")


if __name__ == "__main__":
    typer.run(main)
