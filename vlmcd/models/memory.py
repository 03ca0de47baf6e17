"""Estimates a model's memory at each precision, from its dimensions alone."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Any, get_args

from pydantic import Field, TypeAdapter, ValidationError

from vlmcd.errors import VlmcdError
from vlmcd.settings import VIEWS, Precision

Gigabytes = Annotated[float, Field(gt=0, allow_inf_nan=False)]
GB = 10**9
PRECISIONS: dict[str, Precision] = {name: name for name in get_args(Precision)}
WEIGHT_BYTES: dict[Precision, float] = {"full": 4, "half": 2, "8bit": 1, "4bit": 0.5 + 4 / 64}  # with scales
QUANTISED = {"8bit": "int8 language weights", "4bit": "NF4 language weights"}
AUTOMATIC = "auto", "fast"  # these take the best precision that fits
STREAMS = 1 + len(VIEWS)
# A "room" is two allowances: the tokens of a question with its answer, and the rows of fixed KV cache that
# are kept during a prefill. A GPU tries a smaller room before a lower precision, because a smaller room only
# means that CUDA graphs are captured more often.
USUAL_ROOM = 64, 4
CUDA_ROOMS = (256, 8), USUAL_ROOM, (64, 0)
PICTURE_BYTES = 4 * 1024**2
SMALLEST_CACHE = 512 * 2**20
SCRATCH_BYTES = 256 * 2**20  # one layer's activations, logits and the libraries' workspaces
SMALL_MODEL = 10**9  # parameters; a GPU runs these no faster in 16 bits


@dataclass(frozen=True)
class Size:
    """How many numbers a model holds, whatever their precision."""

    parameters: int
    quantisable: int  # the parameters in the language model's linear layers
    keys_values: int  # the KV cache of one token, over all layers
    view_tokens: int
    view_features: int  # the encoder's and the bridge's output for one view


@dataclass(frozen=True)
class Estimate:
    """The bytes that a model needs at one precision."""

    precision: Precision  # never auto or fast
    weights: int
    cache: int  # enough for the original and its seven views, with two questions on each
    working: int  # a batch of all eight and, on CUDA, the fixed KV caches for decoding

    @property
    def total(self) -> int:
        return self.weights + self.cache + self.working


def gigabytes(count: float) -> str:
    return f"{count / GB:.1f} GB"


def gigabytes_variable(name: str, kind: Any = Gigabytes) -> float | None:
    """The number of gigabytes in this environment variable, if it is set."""
    try:
        return TypeAdapter(kind).validate_python(os.environ[name]) if os.environ.get(name) else None
    except ValidationError:
        raise VlmcdError(f"{name} should be a number of gigabytes, such as 12.") from None


def is_float32(precision: Precision, device: str) -> bool:
    """Whether the unquantised layers run in float32. On a CPU they usually do, as 16 bits are slow there."""
    return precision == "full" or (device == "cpu" and precision != "half")


def fixed_shape(streams: int, tokens: int) -> tuple[int, int]:
    """The rows and length of a fixed cache, with room to grow. Few shapes mean few graphs to capture."""
    return streams // 4 * 4 + 4, (tokens + 32) // 256 * 256 + 256


def estimate(size: Size, precision: Precision, device: str, room: tuple[int, int] = USUAL_ROOM) -> Estimate:
    text_tokens, fixed_rows = room
    itemsize = 4 if is_float32(precision, device) else 2
    weights = size.quantisable * WEIGHT_BYTES[precision] + (size.parameters - size.quantisable) * itemsize
    token_bytes = size.keys_values * itemsize
    tokens = size.view_tokens + text_tokens
    view = (tokens + text_tokens) * token_bytes + 2 * (size.view_features * itemsize + PICTURE_BYTES)
    fixed = fixed_rows * fixed_shape(1, tokens)[1] * token_bytes if device == "cuda" else 0
    working = STREAMS * tokens * token_bytes + fixed + SCRATCH_BYTES
    return Estimate(precision, round(weights), max(SMALLEST_CACHE, STREAMS * view), working)


def can_quantise() -> bool:
    """bitsandbytes is optional, as some platforms have no wheel of it."""
    return find_spec("bitsandbytes") is not None


def candidates(size: Size, precision: Precision, device: str) -> list[Estimate]:
    """The estimates that a precision allows, with the most exact and roomiest first."""
    order = [precision]
    rooms = CUDA_ROOMS if device == "cuda" else [USUAL_ROOM]
    if precision in AUTOMATIC:
        order = [name for name in WEIGHT_BYTES if name not in QUANTISED or can_quantise()]
        if device != "cpu" and size.parameters > SMALL_MODEL:
            order.remove("full")
    return [estimate(size, name, device, room) for name in order for room in rooms]


def fitting(size: Size, precision: Precision, device: str, budget: float) -> Estimate | None:
    """The best estimate that is within the budget, if there is one."""
    return next((one for one in candidates(size, precision, device) if one.total <= budget), None)


def least(size: Size, precision: Precision, device: str) -> int:
    """The smallest budget in which the model loads."""
    return min(one.total for one in candidates(size, precision, device))


def is_out_of_memory(error: BaseException) -> bool:
    phrases = "out of memory", "can't allocate memory", "failed to allocate memory", "bad_alloc"
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in phrases)
