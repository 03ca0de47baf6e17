"""Reads the earlier turns of a conversation from a cell of a user's table."""

import ast
import json
from contextlib import suppress
from typing import Any

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.records import TableRow
from vlmcd.settings import History, checked_history

_FORMS = '`history` needs an answer after each question, as in Is it a dog?|No. or [["Is it a dog?", "No."]]'


def read_history(record: TableRow) -> History:
    """The cell holds (question, answer) pairs, chat messages, or questions and answers in turn."""
    cell = record.values.get("history")
    turns = cell if isinstance(cell, list) else _written_turns(record)
    if all(isinstance(turn, dict) for turn in turns):
        if [turn.get("role") for turn in turns] != ["user", "assistant"] * (len(turns) // 2):
            raise record.fault("the roles in `history` must be user and assistant in turn")
        turns = [turn.get("content") for turn in turns]
    if all(isinstance(turn, str) for turn in turns):
        if len(turns) % 2:
            raise record.fault(_FORMS)
        turns = list(zip(turns[::2], turns[1::2], strict=True))
    try:
        return checked_history(turns)
    except VlmcdError as error:
        raise record.fault(str(error)[0].lower() + str(error)[1:-1]) from None


def _written_turns(record: TableRow) -> list[Any]:
    """A list as JSON or Python writes it, or else texts with | between them."""
    text = record.optional("history")
    if not text.startswith("["):
        return [part.strip() for part in text.split("|")] if text else []
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if isinstance(turns := parse(text), list):
                return turns
    raise record.fault(_FORMS)
