"""The models and precisions that a request may use: any for the owner, and a fixed list for visitors."""

from dataclasses import dataclass
from typing import get_args

from vlmcd.errors import VlmcdError
from vlmcd.serving.config import ServerConfig, on_zerogpu
from vlmcd.settings import Precision


@dataclass(frozen=True)
class Rights:
    config: ServerConfig
    is_owner: bool

    @property
    def precisions(self) -> tuple[str, ...]:
        """Visitors get the server's precision, because each other one loads another copy of the model.

        If that is the approximate "fast", they may also repeat a run exactly, at "auto".
        """
        if self.is_owner:
            return get_args(Precision)
        if self.config.precision == "fast" and not on_zerogpu():
            return ("fast", "auto")
        return (self.config.precision,)

    def check_model(self, name: str | None) -> str:
        """Returns the chosen model's name, or the default model's if none was chosen."""
        if name is not None and not isinstance(name, str):
            raise VlmcdError("A model is chosen by its name.")
        name = (name or "").strip() or self.config.model
        if not self.is_owner and name not in self.config.offered_models:
            raise VlmcdError("This server does not offer that model: pick one from the Models tab.")
        return name

    def check_precision(self, precision: str | None) -> str:
        """Returns the chosen precision, or the server's if none was chosen."""
        if not self.is_owner and precision and precision not in self.precisions:
            raise VlmcdError(f"This server runs its models at precision {' or '.join(self.precisions)} only.")
        return precision or self.config.precision
