"""The `vlmcd` command: argument parsing and printing only. Commands import torch when they run."""

import atexit
import gc
import sys

import typer

from vlmcd.cli import ask, caption, debias, eval, explain, export, hunt, mine, report, score, serve, verify
from vlmcd.cli.common import errors
from vlmcd.errors import VlmcdError

INTERRUPTED = 130  # the exit status that Typer gives Ctrl-C
OBJECTS_PER_COLLECTION = 50_000

app = typer.Typer(
    help="See a vision-language model hallucinate, and what VSCoDe and EOS debiasing do about it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(ask.ask)
app.command()(caption.caption)
app.command()(hunt.hunt)
app.command()(explain.check)
app.command()(explain.look)
app.command()(explain.words)
app.command()(export.export)
app.command()(export.rerun)
app.command()(debias.debias)
app.command("eval")(eval.evaluate)
app.command()(eval.measure)
app.command()(report.report)
app.command()(mine.mine)
app.command()(eval.coreset)
app.command()(score.score)
app.command()(verify.verify)
app.command()(serve.deploy)


def main() -> None:
    # torch and transformers create about a million objects that live until the end. Searching them for
    # garbage again and again, during the imports and at exit, would add seconds to every command.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        app()
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            errors.print("Stopped.")
        raise
    except VlmcdError as error:
        errors.print(str(error))
        sys.exit(1)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        errors.print(f"{error.strerror or error}{where}.")
        sys.exit(1)
    except MemoryError:
        errors.print("The machine ran out of memory: close other programs, or use a smaller model.")
        sys.exit(1)
