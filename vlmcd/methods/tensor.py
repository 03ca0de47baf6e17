"""torch's `Tensor` for annotations. It lets the methods be listed without the slow import of torch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor as Tensor
else:
    Tensor = Any
