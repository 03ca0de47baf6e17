"""The server's settings, defined once: each is a `VLMCD_*` variable and a flag of `vlmcd serve`."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from vlmcd.settings import DEFAULT_MODEL, PRECISION_HELP, Checked, Precision


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def on_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class ServerConfig(BaseSettings, Checked):
    model_config = SettingsConfigDict(env_prefix="VLMCD_", env_ignore_empty=True)

    model: str = Field(DEFAULT_MODEL, min_length=1, description="The default model: a Hub id or a folder.")
    allowed_models: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Other models that visitors may pick, separated by commas."
    )
    precision: Precision = Field("auto", description=PRECISION_HELP)
    memory_budget: float | None = Field(
        None, gt=0, description="Gigabytes for all loaded models together; by default, most of the memory."
    )
    host: str = Field(
        default_factory=lambda: "0.0.0.0" if on_space() else "127.0.0.1",
        min_length=1,
        description="The address to listen on: 127.0.0.1 is this machine only, 0.0.0.0 is everybody.",
    )
    port: int = Field(7860, ge=1, le=65535, description="The port to listen on.")
    login: str | None = Field(None, repr=False, description="Ask visitors for this USER:PASSWORD.")
    visitors_only: bool = Field(
        False,
        description="Give nobody the owner's rights, not even this machine: for a TCP tunnel.",
    )
    examples: Path | None = Field(None, description="A folder of your own photos, to offer as the examples.")
    classroom: str | None = Field(
        None, description="Let students hand in cases, to a class of this name. --examples implies one."
    )
    queue_size: int = Field(64, ge=1, description="How many requests may wait for a model.")
    data_dir: Path = Field(
        default_factory=lambda: user_data_path("vlmcd"), description="Where the page saves its work."
    )

    @field_validator("allowed_models", mode="before")
    @classmethod
    def _split(cls, names: Any) -> Any:
        if isinstance(names, str):
            return tuple(name.strip() for name in names.split(",") if name.strip())
        return names

    @field_validator("login")
    @classmethod
    def _user_and_password(cls, login: str | None) -> str | None:
        if login is not None and not all(login.partition(":")):
            raise ValueError("it should be USER:PASSWORD")
        return login

    @field_validator("classroom")
    @classmethod
    def _folder_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"\w[\w -]{0,63}", name):
            raise ValueError("it should be a short name of letters, digits, spaces and hyphens")
        return name

    @property
    def class_folder(self) -> Path | None:
        """Where handed-in cases are kept. By default a class is named after its folder of examples."""
        name = self.classroom or (self.examples and self.examples.resolve().name)
        return self.data_dir / "classes" / name if name else None

    @property
    def auth(self) -> tuple[str, str] | None:
        user, _, password = (self.login or "").partition(":")
        return (user, password) if user else None

    @property
    def shared(self) -> bool:
        """Whether every request is a visitor's, as it is on a server that other machines can reach."""
        return self.visitors_only or on_space() or not is_loopback(self.host)

    @property
    def offered_models(self) -> tuple[str, ...]:
        """The models for visitors, the default first. ZeroGPU runs only the one that it started with."""
        return (self.model,) if on_zerogpu() else tuple(dict.fromkeys((self.model, *self.allowed_models)))
