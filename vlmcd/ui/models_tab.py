"""The Models tab: each visitor picks their own model, and sees the server's memory."""

import secrets
from collections.abc import Generator

from vlmcd.errors import VlmcdError
from vlmcd.models.memory import PRECISIONS, gigabytes
from vlmcd.serving.model_list import ListedModel, listed_models
from vlmcd.serving.recent import JobResult
from vlmcd.settings import look_up
from vlmcd.ui import macros
from vlmcd.ui.fields import MODEL, PRECISION
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site, model_key

SECONDS_BETWEEN_READINGS = 2
SECONDS_WHILE_LOADING = 0.5
WITHDRAWN = "This server no longer offers what you chose, so you have its default model again."
STOPPED = "Stopped. You keep the model that you had."


class ModelsTab:
    """It edits the fields `MODEL` and `PRECISION`, which every run reads."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.panel = site.panel("models", self.draw)
        self.other = site.field("models.other", "")
        self.load_id = site.field("models.run", "")
        site.add_actions("models", self.use, self.unload, self.stop)

        self.panel.place("memory", macros.models_progress("Looking at this machine's memory", None))
        self.panel.place("choice")
        self.panel.place("progress")
        self.panel.place("catalogue")

    def listed(self, screen: Screen) -> list[ListedModel]:
        precision = look_up("precision", self.site.precision(screen), PRECISIONS)
        status = self.site.manager.status()
        return listed_models(self.site.rights(screen), status, self.site.model(screen), precision)

    def named(self, screen: Screen, data: ElementData) -> str:
        for model in self.listed(screen):
            if model_key(model.name) == data["key"]:
                return model.name
        raise VlmcdError("That model is no longer in the list.")

    def draw(self, screen: Screen) -> Reply:
        """The choice changes only once the model has loaded, so a failure leaves the visitor with theirs."""
        rights = self.site.rights(screen)
        try:
            precision = self.site.precision(screen)
            model = self.site.model(screen)
        except VlmcdError:  # the server has restarted with another list
            return Reply(fields=MODEL.to("") | PRECISION.to(self.site.config.precision), message=WITHDRAWN)
        load = self.site.results.find(screen.client.visitor, screen[self.load_id])
        reply = Reply({"progress": ""}, again=SECONDS_BETWEEN_READINGS)
        reply.progress = {"id": screen[self.load_id], "state": load.state if load else ""}
        if load and not load.busy:
            reply.fields = self.load_id.to("") | (load.inputs if load.state == "done" else {})
            reply.message = {"done": load.value, "stopped": STOPPED}.get(load.state, "")
            reply.warnings = [load.status] if load.state == "failed" else []
        elif load:
            reply.parts["progress"] = macros.models_progress(load.status or "Loading", load.share, True)
            reply.again = SECONDS_WHILE_LOADING
        listed = self.listed(screen)
        reply.parts["choice"] = macros.models_choice(rights.precisions, rights.is_owner)
        reply.parts["memory"] = macros.models_memory(self.site.manager.status(), gigabytes)
        reply.parts["catalogue"] = macros.models_catalogue(
            listed, model, precision, model_key, rights.is_owner
        )
        return reply

    def use(self, screen: Screen, data: ElementData) -> Reply:
        if not (name := self.named(screen, data) if "key" in data else screen[self.other].strip()):
            raise VlmcdError("Type a Hub id or a folder first.")
        self.site.rights(screen).check_model(name)
        precision = self.site.precision(screen)

        def load() -> Generator[str, None, None]:
            info = self.site.manager.get(name, precision).info
            yield f"Your model is now {info.id} ({info.label})."

        first = JobResult(secrets.token_hex(8), MODEL.to(self.site.model_field(screen, name)))
        self.site.results.start(screen.client, first, load, screen[self.load_id], public=True)
        return Reply(fields=self.load_id.to(first.id))

    def stop(self, screen: Screen, data: ElementData) -> Reply:
        self.site.results.stop(screen.client.visitor, screen[self.load_id])
        return Reply()

    def unload(self, screen: Screen, data: ElementData) -> Reply:
        if not screen.client.is_owner:
            raise VlmcdError("Only the host can unload a model on this server.")
        name = self.named(screen, data)

        def unload() -> Generator[None, None, None]:
            self.site.manager.unload(name)
            yield

        self.site.queue.wait(unload, screen.client)
        return Reply()
