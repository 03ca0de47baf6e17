"""Finds the EOS adapter that goes with a loaded model or with a stored case."""

from vlmcd.adapters.format import Adapter, shipped_adapters
from vlmcd.errors import VlmcdError
from vlmcd.models.running.backend import Backend


def shipped_adapter(backend: Backend) -> Adapter | None:
    return next((adapter for adapter in shipped_adapters() if adapter.fits(backend.signature)), None)


def check_fit(backend: Backend, adapter: Adapter | None) -> None:
    if adapter and not adapter.fits(backend.signature):
        raise VlmcdError(
            f"The adapter {adapter.name} was trained on other weights ({adapter.info.base_model}), "
            f"so it cannot be used with {backend.info.id}."
        )


def find_stage(backend: Backend, digest: str, given: Adapter | None = None) -> Adapter | None:
    """The training stage with this digest, of the given adapter or else of one that ships for this model."""
    adapters = [given] if given else [each for each in shipped_adapters() if each.fits(backend.signature)]
    return next((stage for each in adapters for stage in each.stages() if stage.digest == digest), None)
