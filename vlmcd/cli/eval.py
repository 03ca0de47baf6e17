"""The commands that run a benchmark: `vlmcd eval`, `vlmcd measure` and `vlmcd coreset`."""

import csv
import itertools
import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from vlmcd.cli import common
from vlmcd.cli.common import output, split_names, tell, track
from vlmcd.cli.report import print_report
from vlmcd.cli.score import SynonymsOption
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.model_metrics.settings import EMBEDDER, PARSER, RETRIEVER, MeasureSettings
from vlmcd.evaluate.runs.coreset import TAU, kept_views, threshold
from vlmcd.outputs import check_output, write_output
from vlmcd.settings import DEFAULT_MODEL, OWN_SETTINGS, Settings

BenchmarkArgument = Annotated[
    str,
    typer.Argument(
        help="Questions: pope, mme, mmbench, vqav2, hallusionbench, mmvp, amber or custom. "
        "Captions: captions, amber-generative, docci, dci, finecapeval or urban1k."
    ),
]
DataArgument = Annotated[Path, typer.Argument(help="The benchmark's own file or folder.")]
ImagesOption = Annotated[Path | None, typer.Option(help="The pictures' folder, if it is not near the data.")]
StyleOption = Annotated[
    str | None, typer.Option(help="yes-no, one-word, letter or free, instead of the benchmark's own.")
]
MEASURE_NAMES = "retrieval, capture, aloha or coherence"


def _measure_option(text: str, variable: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(help=text, envvar=variable, rich_help_panel="Further measures of captions")


MeasuresOption = Annotated[str, _measure_option(f"Any of {MEASURE_NAMES}, with commas.")]
RetrieverOption = Annotated[str, _measure_option("For retrieval: a model like CLIP.")]
ParserOption = Annotated[str, _measure_option("For CAPTURE: the scene-graph parser.")]
EmbedderOption = Annotated[str, _measure_option("For CAPTURE and ALOHa: the sentence embedding model.")]
StopWordsOption = Annotated[Path | None, _measure_option("For CAPTURE: a word list, or its stop_words.py.")]
EndpointOption = Annotated[
    str | None,
    _measure_option(
        "For ALOHa and coherence: the OpenAI-compatible address to send captions to.", "VLMCD_ENDPOINT"
    ),
]
JudgeOption = Annotated[
    str | None, _measure_option("The model at that address. Its key goes in VLMCD_JUDGE_KEY.", "VLMCD_JUDGE")
]


def _measure_settings(context: typer.Context, measures: str) -> MeasureSettings:
    """Collects the command's options that are named like the fields of `MeasureSettings`."""
    options = {name: context.params[name] for name in MeasureSettings.model_fields}
    return MeasureSettings.model_validate(options | {"measures": split_names(measures)})


def parse_variations(texts: list[str] | None) -> list[dict[str, Any]]:
    """Expands `--vary`: `sample=true top_p=0.5,0.9` gives two variations. Quote a value that has a comma."""
    variations = []
    for text in texts or []:
        before, *parts = re.split(r'(?:^|\s)([\w.-]+)\s*=(?=(?:[^"]*"[^"]*")*[^"]*$)', text)  # outside quotes
        if before.strip() or not parts or not all(values.strip() for values in parts[1::2]):
            raise VlmcdError(f"--vary takes NAME=VALUE,VALUE, such as distance=l1,kl, and not {text!r}.")
        choices = [_pairs(name, values) for name, values in zip(parts[::2], parts[1::2], strict=True)]
        variations += [common.parse_settings(list(chosen)) for chosen in itertools.product(*choices)]
    return variations


def _pairs(name: str, values: str) -> list[str]:
    """Turns NAME=A,B into the `--set` pairs NAME=A and NAME=B. Except in a text, + separates list items."""
    is_text = isinstance(getattr(Settings().with_defaults(OWN_SETTINGS.values()), name, None), str)
    cells = next(csv.reader([" ".join(values.splitlines())], skipinitialspace=True))
    return [f"{name}={cell if is_text else cell.replace('+', ',')}" for cell in cells]


def evaluate(
    context: typer.Context,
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
    seeds: Annotated[str, typer.Option("--seeds", "--seed", help="Seeds to pool, such as 0,1,2.")] = "",
    limit: Annotated[
        int | None, typer.Option(min=1, help="About this many questions, over all categories.")
    ] = None,
    images: ImagesOption = None,
    style: StyleOption = None,
    coreset: common.CoresetOption = None,
    pressure: Annotated[
        bool, typer.Option("--pressure", help="Challenge each right yes or no, and count the reversals.")
    ] = False,
    adapter: common.AdapterOption = None,
    stages: Annotated[
        bool, typer.Option("--stages", help="For captions: also run the adapter's earlier stages.")
    ] = False,
    prompt: Annotated[str | None, typer.Option(help="For captions: replaces the adapter's prompt.")] = None,
    synonyms: SynonymsOption = None,
    title: Annotated[str, typer.Option(help="The report's heading.")] = "",
    notes: Annotated[
        list[str] | None,
        typer.Option("--note", help="A caveat to show in the report. It may be repeated."),
    ] = None,
    cost: Annotated[bool, typer.Option(help="Also measure each method's time and memory alone.")] = True,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    preset: common.PresetOption = "default",
    pairs: common.SetOption = None,
    rule: common.RuleOption = None,
    plugins: common.PluginOption = None,
    measures: MeasuresOption = "",
    retriever: RetrieverOption = RETRIEVER,
    parser: ParserOption = PARSER,
    embedder: EmbedderOption = EMBEDDER,
    stop_words: StopWordsOption = None,
    endpoint: EndpointOption = None,
    judge: JudgeOption = None,
    force: common.ForceOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Measure methods on a benchmark, always beside plain decoding and the cutoff alone."""
    from vlmcd.evaluate.datasets.dataset import Dataset
    from vlmcd.evaluate.runs.experiment import Experiment

    if not all(seed.isdecimal() for seed in split_names(seeds)):
        raise VlmcdError(f"--seeds takes whole numbers, such as 0,1,2, and not {seeds!r}.")
    experiment = Experiment(
        Dataset(benchmark=benchmark, data=data, images=images, synonyms=synonyms, limit=limit),
        methods=split_names(methods or ""),
        variations=parse_variations(vary),
        seeds=[int(seed) for seed in split_names(seeds)],
        preset=preset,
        changes=common.parse_settings(pairs, coreset, rule=rule),
        style=style,
        model=model,
        precision=precision,
        adapter=adapter,
        stages=stages,
        pressure=pressure,
        prompt=prompt,
        cost=cost,
        force=force,
        title=title,
        notes=notes or (),
        measuring=_measure_settings(context, measures),
    )
    try:
        from vlmcd.evaluate import runner

        result = runner.evaluate(experiment, out, track)
    except KeyboardInterrupt:
        tell("The answers so far are saved: the same command resumes.")
        raise
    if result is None:  # under `accelerate launch`, only the first process reports
        return
    if as_json:
        common.print_json(result)
    else:
        print_report(result, everything=False)
    tell(f"The whole report is {out / 'report.html'}, and every answer is in rows.csv.")


def measure(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="The folder of a run of captions.")],
    measures: Annotated[list[str], typer.Argument(help=f"Any of {MEASURE_NAMES}.")],
    retriever: RetrieverOption = RETRIEVER,
    parser: ParserOption = PARSER,
    embedder: EmbedderOption = EMBEDDER,
    stop_words: StopWordsOption = None,
    endpoint: EndpointOption = None,
    judge: JudgeOption = None,
    force: common.ForceOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Add measures to a finished run of captions, without captioning again. The same command resumes."""
    from vlmcd.evaluate.rescoring import measure_run

    report = measure_run(run, _measure_settings(context, " ".join(measures)), track, force)
    if as_json:
        common.print_json(report)
    else:
        print_report(report, everything=False)


def coreset(
    benchmark: BenchmarkArgument,
    data: DataArgument,
    out: Annotated[
        Path | None, typer.Option(help="Save the result to this .json file, for --coreset.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The size of the sample, in questions.")] = 100,
    tau: Annotated[
        float, typer.Option(min=0, max=1, help="Keep views selected at least tau times as often as the mean.")
    ] = TAU,
    images: ImagesOption = None,
    style: StyleOption = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    seed: common.SeedOption = None,
    pairs: common.SetOption = None,
    force: common.ForceOption = False,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Find the views that VSCoDe seldom selects on a benchmark, so that they can be dropped."""
    from vlmcd.evaluate.datasets.dataset import Dataset
    from vlmcd.evaluate.runner import count_selections
    from vlmcd.evaluate.runs.experiment import Experiment

    if out:
        check_output(out, "coreset", [data], force)
    experiment = Experiment(
        Dataset(benchmark=benchmark, data=data, images=images, limit=limit),
        changes=common.parse_settings(pairs, seed=seed),
        style=style,
        model=model,
        precision=precision,
    )
    counts, notes = count_selections(experiment, track)
    tell(*notes)
    kept = kept_views(counts, tau)
    total = sum(counts.values())
    least = threshold(counts, tau)
    result = {"coreset": kept, "counts": counts, "questions": total, "tau": tau, "threshold": least}
    if as_json:
        common.print_json(result)
    else:
        rows = (
            (v, str(n), f"{n / total:.1%}", "kept" if v in kept else "dropped") for v, n in counts.items()
        )
        table = common.text_table(("View", "Selected", "Share", ""), rows)
        output.print(table, f"\nA view is kept if it has at least {least:.1f} selections of {total}.")
        output.print(f"Use these with --method coreset --set coreset={','.join(kept)}")
    if out:
        write_output(out, json.dumps(result, indent=1).encode(), "coreset", force=force)
