"""torch's `Tensor` for annotations. Importing torch takes seconds, which listing the methods must not."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor as Tensor
else:
    Tensor = Any
