"""Saves a case's title, notes and other edits as they are typed.

The browser holds a draft of each text box, for each result or saved case. It also holds `start`: the edits as
they were last saved. A panel compares the two, and saves any difference. One panel does all the saving, and
its requests never overlap, so `start` is always current.
"""

from collections.abc import Callable, Sequence
from typing import Any

from vlmcd.cases.document import AnyCase, check_finished
from vlmcd.cases.edits import edits_of, retyped, typed
from vlmcd.cases.store import KEPT_DAYS, new_id
from vlmcd.errors import VlmcdError
from vlmcd.ui import macros
from vlmcd.ui.fields import AUTHOR, LAST_SAVE, TRUTH
from vlmcd.ui.screen import BySubject, Field, Reply, Screen
from vlmcd.ui.site import Site

SAVED_HERE = "Saved. It is in the Cases tab."
SAVED_SHARED = f"Saved. It is in this browser's Cases tab until {KEPT_DAYS} days after your last visit."
RETRY_SECONDS = 2  # while a result with notes is still being written


def add_changes(reply: Reply, changes: BySubject) -> None:
    for field, values in changes.items():
        reply.by_subject.setdefault(field, {}).update(values)


class Drafts:
    """The text boxes `PREFIX.NAME` for each of `names`. Their subject is the value of the field `owner`.

    `find(screen, subject)` gives the case that a subject stands for. `coming` is the field that names the
    subject which is about to be shown.
    """

    def __init__(
        self,
        site: Site,
        prefix: str,
        names: Sequence[str],
        owner: Field[str],
        coming: Field[str],
        find: Callable[[Screen, str], AnyCase],
    ) -> None:
        self.site = site
        self.owner = owner
        self.coming = coming
        self.find = find
        self.fields = {name: site.field(f"{prefix}.{name}", "", about=(owner,)) for name in names}
        self.start: Field[dict[str, Any]] = site.field(f"{prefix}.start", {}, about=(owner,))
        self.save_pressed = site.field(f"{prefix}.save", False, about=(owner,))
        self.panel = site.panel(f"{prefix}-drafts", self.draw)
        self.panel.settings = {"typed": list(map(str, (*self.fields.values(), AUTHOR, TRUTH)))}

    def edited(self, screen: Screen, subject: str) -> AnyCase:
        """The subject's case, with what its text boxes hold."""
        boxes = {name: field for name, field in self.fields.items() if subject in screen.by_subject(field)}
        return retyped(self.find(screen, subject), {name: screen.of(boxes[name], subject) for name in boxes})

    def begun(self, subject: str, case: AnyCase, file: str = "") -> BySubject:
        """Drafts that start from the case, which is saved in `file`."""
        values = {name: typed(case)[name] for name in self.fields}
        boxes = {field.name: {subject: values[name]} for name, field in self.fields.items()}
        return boxes | self.start.to_for(subject, values | {"file": file})

    def forgotten(self, subject: str) -> BySubject:
        return {
            str(field): {subject: None} for field in (*self.fields.values(), self.start, self.save_pressed)
        }

    def draw(self, screen: Screen) -> Reply:
        """Saves the edits of every subject, and shows any text that could not be saved."""
        reply = Reply()
        shown = screen[self.owner]
        watched: tuple[Field[Any], ...] = (*self.fields.values(), self.save_pressed, self.start)
        failures = []
        for subject in dict.fromkeys(each for field in watched for each in screen.by_subject(field)):
            try:
                self._keep(screen, subject, reply)
            except VlmcdError as error:
                if screen.of(self.save_pressed, subject):
                    reply.warnings.append(str(error))
                if unsaved := self._unsaved_text(screen, subject):
                    failures.append(
                        (str(error), "" if subject == shown else unsaved, self.forgotten(subject))
                    )
                    add_changes(reply, self.save_pressed.to_for(subject, None))
                    continue
            add_changes(reply, self.save_pressed.to_for(subject, None))
            if subject not in (shown, screen[self.coming]):
                add_changes(reply, self.forgotten(subject))
        is_saved = not failures and self.site.cases(screen).has(str(screen[self.start].get("file")))
        reply.parts["saving"] = macros.cases_saving(is_saved, failures)
        return reply

    def _unsaved_text(self, screen: Screen, subject: str) -> str:
        start = screen.of(self.start, subject)
        texts = {name: screen.of(field, subject).strip() for name, field in self.fields.items()}
        return " · ".join(text for name, text in texts.items() if text and text != start.get(name))

    def _keep(self, screen: Screen, subject: str, reply: Reply) -> None:
        """Saves the subject's edits if it has any. Otherwise it takes up those that were saved elsewhere."""
        store = self.site.cases(screen)
        stored = screen.of(self.start, subject)
        file = str(stored.get("file", ""))
        is_pressed = screen.of(self.save_pressed, subject)
        if not (file or is_pressed or self._unsaved_text(screen, subject)):
            return
        case = self.edited(screen, subject)
        reply.again = reply.again if case.done else RETRY_SECONDS
        check_finished(case)
        edits = edits_of(case)
        own = {name: edits[name] for name in self.followed(screen, subject, edits)}
        # What has no saved value to compare with, or is not followed here, counts as unedited.
        start = edits | {name: stored[name] for name in own if name in stored}
        screen.read.add(LAST_SAVE.name)
        if is_pressed or not file or start != edits:
            file, _ = store.save(self.identified(screen, subject, case, reply), file, start if file else None)
            reply.fields |= LAST_SAVE.to(new_id())
            if is_pressed:
                reply.message = SAVED_HERE if screen.client.is_owner else SAVED_SHARED
        elif store.has(file):
            for name, value in edits_of(store.summary(file)).items():
                differs = name in own and value != own[name]
                if differs and (change := self.shown_as(subject, case, name, value)):
                    add_changes(reply, change)
                    own[name] = value
        add_changes(reply, self.start.to_for(subject, stored | own | {"file": file}))

    def followed(self, screen: Screen, subject: str, edits: dict[str, Any]) -> list[str]:
        """The names of the edits that are kept in step with the file."""
        return list(self.fields)

    def identified(self, screen: Screen, subject: str, case: AnyCase, reply: Reply) -> AnyCase:
        """The case with the id under which to save it."""
        return case

    def shown_as(self, subject: str, case: AnyCase, name: str, value: Any) -> BySubject:
        """The change that puts an edit on screen which was saved elsewhere. It is empty if there is none."""
        return self.fields[name].to_for(subject, value) if name in self.fields else {}
