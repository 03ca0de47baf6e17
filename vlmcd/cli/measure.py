"""`vlmcd measure`, and the options that it shares with `eval`."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcd.cli import common
from vlmcd.cli.coreset import track
from vlmcd.cli.report import print_report, words
from vlmcd.evaluate.model_metrics.settings import EMBEDDER, PARSER, RETRIEVER, MeasureSettings

NAMES = "retrieval, capture, aloha or coherence"


def _option(text: str, variable: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(help=text, envvar=variable, rich_help_panel="Further measures of captions")


MeasuresOption = Annotated[str, _option(f"Any of {NAMES}, with commas.")]
RetrieverOption = Annotated[str, _option("For retrieval: a model like CLIP.")]
ParserOption = Annotated[str, _option("For CAPTURE: the scene-graph parser.")]
EmbedderOption = Annotated[str, _option("For CAPTURE and ALOHa: the sentence embedding model.")]
StopWordsOption = Annotated[Path | None, _option("For CAPTURE: its authors' stop_words.py, or a list.")]
EndpointOption = Annotated[
    str | None,
    _option(
        "For ALOHa and coherence: an OpenAI-compatible address, which gets the captions.", "VLMCD_ENDPOINT"
    ),
]
JudgeOption = Annotated[
    str | None, _option("The model at that address. Its key goes in VLMCD_JUDGE_KEY.", "VLMCD_JUDGE")
]


def settings_of(
    measures: list[str],
    retriever: str,
    parser: str,
    embedder: str,
    stop_words: Path | None,
    endpoint: str | None,
    judge: str | None,
) -> MeasureSettings:
    return MeasureSettings(
        measures=tuple(words(" ".join(measures))),
        retriever=retriever,
        parser=parser,
        embedder=embedder,
        stop_words=stop_words,
        endpoint=endpoint,
        judge=judge,
    )


def measure(
    run: Annotated[Path, typer.Argument(help="The folder of a run of captions.")],
    measures: Annotated[list[str], typer.Argument(help=f"Any of {NAMES}.")],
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

    settings = settings_of(measures, retriever, parser, embedder, stop_words, endpoint, judge)
    report = measure_run(run, settings, track, force)
    if as_json:
        common.print_json(report)
    else:
        print_report(report, everything=False)
