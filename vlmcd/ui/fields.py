"""The fields of the Ask and Caption tabs, and those that all tabs share.

`Site` registers every field in this file, and templates reach them as `fields.NAME`. A field that only one
class reads can be made there with `site.field` instead. `SettingsForm` makes those of `Settings`.
"""

from typing import Any

from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import DEFAULT_VARIANTS
from vlmcd.ui.screen import Field

TAB = Field("tab", "ask")
MODEL = Field("model", "", "model")  # empty for the server's default model
PRECISION = Field("precision", "", "precision")
PINNED = Field("pinned", "")  # the id of the pinned result
AUTHOR = Field("author", "")  # the visitor's name, for the cases that they make
VISIT = Field("visit", "")  # a random name that each browser tab gives itself
LAST_SAVE = Field("saved", "")  # changes at every save, so that panels which show saved cases are redrawn

ASK_PICTURE = Field("ask.picture", "", "picture", is_picture=True)
QUESTION = Field("ask.question", "", "question")
STYLE = Field("ask.style", "free", "answer style")
METHOD = Field("ask.method", next(iter(METHODS)), "method")
HISTORY = Field("ask.history", "", "conversation", about=(ASK_PICTURE,))  # the earlier turns, as JSON
FOLLOW_UP = Field("ask.follow_up", "")
TRUTH = Field("ask.truth", "", about=(ASK_PICTURE, HISTORY, QUESTION))
SECOND_PICTURE = Field("ask.contrast", "", "own view", about=(ASK_PICTURE,), is_picture=True)
STROKES = Field[list[Any]]("ask.strokes", [], "own view", about=(ASK_PICTURE,))
BRUSH = Field("ask.brush", 0.12)
COMPARED_METHODS = Field("compare.methods", ["plain", "cutoff", "vscode", "vcd", "icd", "zoom"], "methods")

CAPTION_PICTURE = Field("caption.picture", "", "picture", is_picture=True)
VARIANTS = Field("caption.variants", list(DEFAULT_VARIANTS), "captions to write")
PROMPT = Field("caption.prompt", "", "prompt")
STAGE = Field("caption.stage", 0, "training stage")  # 0 is the last stage of any adapter, -1 the one before
ADAPTER_FILES = Field[list[str]]("caption.files", [], "adapter")
ADAPTER_FOLDER = Field("caption.folder", "", "adapter")
CHECK = Field("caption.check", True, "check")
NEW_OBJECT = Field("caption.object", "")

# No control shows these two. They are only read and set by subject, as marks.py describes.
SPANS = Field[list[Any]]("spans", [], about=(TAB,))  # [start, end, is true] for each marked part of a text
OBJECTS = Field("caption.objects", "", about=(TAB,))  # "yes", "no" or "unjudged" for an object in a picture
