"""Deploys a checkout as a Gradio Space, by Hub upload: the Hub refuses pictures in a plain git push."""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi, SpaceCard, errors

from vlmcd.errors import VlmcdError

# Only these are uploaded, whatever else is in the checkout.
REQUIRED = "app.py", "requirements.txt", "README.md", "vlmcd"
OPTIONAL = "LICENSE", "assets", "docs"
HEADER = {
    "title": "vlmcd",
    "emoji": "🔍",
    "colorFrom": "indigo",
    "colorTo": "yellow",
    "sdk": "gradio",
    "python_version": "3.12",  # both vlmcd and ZeroGPU support it
    "app_file": "app.py",
    "license": "apache-2.0",
}


def stage(checkout: Path, folder: Path) -> None:
    """Copies what the Space needs, and fills in its README's header, with the installed version of Gradio."""
    if missing := [name for name in REQUIRED if not (checkout / name).exists()]:
        raise VlmcdError(f"{checkout.resolve()} has no {missing[0]}: run this in a clone of vlmcd.")
    for source in (checkout / name for name in (*REQUIRED, *OPTIONAL)):
        if source.is_dir():
            shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        elif source.exists():
            shutil.copy(source, folder)
    card = SpaceCard.load(folder / "README.md")
    for name, value in (HEADER | card.data.to_dict() | {"sdk_version": version("gradio")}).items():
        card.data[name] = value
    card.save(folder / "README.md")


def deploy(space: str, checkout: Path, private: bool, hardware: str | None, model: str | None) -> str:
    """Creates or updates the Space, and returns its address."""
    if space.count("/") != 1:
        raise VlmcdError(f"A Space is named OWNER/NAME, and not {space!r}.")
    hub = HfApi()
    with TemporaryDirectory() as folder:
        stage(checkout, Path(folder))
        try:
            url = hub.create_repo(
                space,
                repo_type="space",
                space_sdk="gradio",
                space_hardware=hardware,  # type: ignore[arg-type]
                private=private,
                exist_ok=True,
            )
            if model:
                hub.add_space_variable(space, "VLMCD_MODEL", model)
            hub.upload_folder(
                repo_id=space,
                repo_type="space",
                folder_path=folder,
                delete_patterns="vlmcd/*",  # removes the modules that only an earlier version had
                commit_message="Deploy vlmcd",
            )
        except errors.HFValidationError:
            raise VlmcdError(f"{space!r} cannot name a Space: use letters, digits, - and _.") from None
        except errors.HfHubHTTPError as error:
            if error.response.status_code in (401, 403):
                raise VlmcdError(
                    f"The Hub does not let you write to {space}: run `hf auth login` with a write token."
                ) from None
            reason = " ".join((error.server_message or f"HTTP {error.response.status_code}").split())
            raise VlmcdError(f"The Hub refused {space}: {reason.rstrip('.')}.") from None
        except (errors.HTTPError, ConnectionError):
            raise VlmcdError("The Hub cannot be reached: check the network and try again.") from None
    return str(url)
