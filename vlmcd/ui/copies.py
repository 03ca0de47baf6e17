"""A Space gets an empty disk when it restarts. So there, static/copies.js keeps a copy of each saved case in
the browser, and puts them back when the disk is another."""

import secrets

from vlmcd.files import write_atomically
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import Site, place
from vlmcd.ui.theme import STATIC
from vlmcd.ui.uploads import chosen_files


def build(site: Site) -> None:
    def disk() -> str:
        if not (file := site.config.data_dir / "disk-id").is_file():
            write_atomically(file, secrets.token_hex(16).encode())
        return file.read_text()

    def listing(screen: Screen, data: dict[str, str]) -> Reply:
        return Reply(data={"disk": disk(), "versions": site.cases(screen).versions()})

    def fetch(screen: Screen, data: dict[str, str]) -> Reply:
        return Reply(download=("", site.cases(screen).path(data.get("name", "")).read_bytes()))

    def restore(screen: Screen, data: dict[str, str]) -> Reply:
        for path in chosen_files(data.get("files", "")):
            site.cases(screen).restore(path)
        return Reply()

    site.actions |= {f"copies.{action.__name__}": action for action in (listing, fetch, restore)}
    place(script=(STATIC / "copies.js").read_text("utf-8"), elem_classes="unseen")
