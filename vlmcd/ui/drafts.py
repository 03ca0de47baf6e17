"""A title, tags and notes while they are being typed. Each result and each saved case has its own."""

from collections.abc import Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.cases.edits import TYPED, retyped, typed
from vlmcd.ui.screen import BySubject, Field, Screen
from vlmcd.ui.site import Site


class Drafts:
    """The fields `PREFIX.title` and so on, about the field `owner`. `start` holds them as last saved."""

    def __init__(self, site: Site, prefix: str, owner: Field[str], names: Sequence[str] = TYPED) -> None:
        self.site = site
        self.owner = owner
        self.fields = {name: site.field(f"{prefix}.{name}", "", about=(owner,)) for name in names}
        self.start: Field[dict[str, str]] = site.field(f"{prefix}.start", {}, about=(owner,))

    def applied(self, screen: Screen, case: AnyCase) -> AnyCase:
        return retyped(case, {name: screen[field] for name, field in self.fields.items()})

    def unsaved(self, screen: Screen) -> dict[str, dict[str, str]]:
        """The edited texts of each subject that has any."""
        edits: dict[str, dict[str, str]] = {}
        for name, field in self.fields.items():
            for subject in screen.by_subject(field):
                if (text := screen.of(field, subject)) != screen.of(self.start, subject).get(name, ""):
                    edits.setdefault(subject, {})[name] = text
        return edits

    def begun(self, subject: str, case: AnyCase, file: str = "") -> BySubject:
        """Drafts that start from the case, as it is in `file`."""
        values = typed(case)
        texts = {field.name: {subject: values[name]} for name, field in self.fields.items()}
        return texts | self.start.to_for(subject, values | {"file": file})

    def forgotten(self, *subjects: str) -> BySubject:
        return {str(field): dict.fromkeys(subjects) for field in (*self.fields.values(), self.start)}

    def save(self, screen: Screen, case: AnyCase) -> tuple[str, BySubject]:
        """Returns the file's name, and the drafts as they are saved."""
        start = {name: str(value) for name, value in screen[self.start].items()}
        file, saved = self.site.cases(screen).save(self.applied(screen, case), start.get("file", ""), start)
        return file, self.begun(screen[self.owner], saved, file)
