"""`vlmcd eval`."""

import csv
import itertools
import re
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from vlmcd.cli import common, measure
from vlmcd.cli.common import errors, printable
from vlmcd.cli.coreset import BenchmarkArgument, CoresetOption, DataArgument, ImagesOption, StyleOption, track
from vlmcd.cli.report import print_report, words
from vlmcd.cli.score import SynonymsOption
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.model_metrics.settings import EMBEDDER, PARSER, RETRIEVER
from vlmcd.evaluate.runs.coreset import coreset_views
from vlmcd.settings import DEFAULT_MODEL, OWN_SETTINGS, Precision, Settings


def parse_variations(texts: list[str] | None) -> list[dict[str, Any]]:
    """`sample=true top_p=0.5,0.9` is two variations. A text with a comma goes in double quotes."""
    variations = []
    for text in texts or []:
        before, *parts = re.split(r'(?:^|\s)([\w.-]+)\s*=(?=(?:[^"]*"[^"]*")*[^"]*$)', text)  # outside quotes
        if before.strip() or not parts or not all(values.strip() for values in parts[1::2]):
            raise VlmcdError(f"--vary takes NAME=VALUE,VALUE, such as distance=l1,kl, and not {text!r}.")
        choices = [_pairs(name, values) for name, values in zip(parts[::2], parts[1::2], strict=True)]
        variations += [common.parse_settings(list(chosen)) for chosen in itertools.product(*choices)]
    return variations


def _pairs(name: str, values: str) -> list[str]:
    """Each value as `--set` takes it. A + joins the parts of a list, except in a text setting."""
    is_text = isinstance(getattr(Settings().with_defaults(OWN_SETTINGS.values()), name, None), str)
    cells = next(csv.reader([" ".join(values.splitlines())], skipinitialspace=True))
    return [f"{name}={cell if is_text else cell.replace('+', ',')}" for cell in cells]


def evaluate(
    benchmark: BenchmarkArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    methods: Annotated[
        str | None,
        typer.Option("--methods", "--method", "--variants", help="Methods or caption variants, or all."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES", help="Also run with these, such as sample=true or distance=l1,kl."
        ),
    ] = None,
    seeds: Annotated[str, typer.Option("--seeds", "--seed", help="Such as 0,1,2. They are pooled.")] = "",
    limit: Annotated[
        int | None, typer.Option(min=1, help="About this many questions, over all categories.")
    ] = None,
    images: ImagesOption = None,
    style: StyleOption = None,
    coreset: CoresetOption = None,
    pressure: Annotated[
        bool, typer.Option("--pressure", help="Challenge each right yes or no, and count those given up.")
    ] = False,
    adapter: Annotated[Path | None, typer.Option(help="For captions: a folder from `vlmcd debias`.")] = None,
    stages: Annotated[
        bool, typer.Option("--stages", help="For captions: the adapter's earlier stages too.")
    ] = False,
    prompt: Annotated[str | None, typer.Option(help="For captions: instead of the adapter's own.")] = None,
    synonyms: SynonymsOption = None,
    title: Annotated[str, typer.Option(help="The report's heading.")] = "",
    notes: Annotated[
        list[str] | None,
        typer.Option("--note", help="A caveat to stand beside the figures. It may be repeated."),
    ] = None,
    cost: Annotated[bool, typer.Option(help="Also measure each method's time and memory alone.")] = True,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    preset: common.PresetOption = "default",
    pairs: common.SetOption = None,
    rule: common.RuleOption = None,
    plugins: common.PluginOption = None,
    measures: measure.MeasuresOption = "",
    retriever: measure.RetrieverOption = RETRIEVER,
    parser: measure.ParserOption = PARSER,
    embedder: measure.EmbedderOption = EMBEDDER,
    stop_words: measure.StopWordsOption = None,
    endpoint: measure.EndpointOption = None,
    judge: measure.JudgeOption = None,
    force: common.ForceOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Measure methods on a benchmark, always beside plain decoding and the cutoff alone."""
    from vlmcd.evaluate.datasets.dataset import Dataset
    from vlmcd.evaluate.runs.experiment import Experiment

    if not all(seed.isdecimal() for seed in words(seeds)):
        raise VlmcdError(f"--seeds takes whole numbers, such as 0,1,2, and not {seeds!r}.")
    experiment = Experiment(
        Dataset(benchmark=benchmark, data=data, images=images, synonyms=synonyms, limit=limit),
        methods=words(methods or ""),
        variations=parse_variations(vary),
        seeds=[int(seed) for seed in words(seeds)],
        preset=preset,
        changes=common.parse_settings(pairs, rule=rule)
        | ({"coreset": coreset_views(coreset)} if coreset else {}),
        style=style,
        model=model,
        precision=cast(Precision, precision),
        adapter=adapter,
        stages=stages,
        pressure=pressure,
        prompt=prompt,
        cost=cost,
        force=force,
        title=title,
        notes=notes or (),
        measuring=measure.settings_of([measures], retriever, parser, embedder, stop_words, endpoint, judge),
    )
    try:
        from vlmcd.evaluate import runner

        result = runner.evaluate(experiment, out, track)
    except KeyboardInterrupt:
        errors.print("The answers so far are saved: the same command resumes.")
        raise
    if result is None:
        return
    if as_json:
        common.print_json(result)
    else:
        print_report(result, everything=False)
    errors.print(printable(f"The whole report is {out / 'report.html'}, and every answer is in rows.csv."))
