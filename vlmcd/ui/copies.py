"""Keeps saved cases across a Space's restart, which empties its disk.

static/copies.js holds a copy of each case in the browser, and uploads them again when the disk's id changes.
"""

from vlmcd.files import stored_secret
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site, place, static_text
from vlmcd.ui.uploads import chosen_files


def build(site: Site) -> None:

    def listing(screen: Screen, data: ElementData) -> Reply:
        disk = stored_secret(site.config.data_dir / "disk-id")
        return Reply(data={"disk": disk, "versions": site.cases(screen).versions()})

    def fetch(screen: Screen, data: ElementData) -> Reply:
        return Reply(download=("", site.cases(screen).path(data.get("name", "")).read_bytes()))

    def restore(screen: Screen, data: ElementData) -> Reply:
        for path in chosen_files(data):
            site.cases(screen).restore(path)
        return Reply()

    site.add_actions("copies", listing, fetch, restore)
    place(script=static_text("copies.js"), elem_classes="unseen")
