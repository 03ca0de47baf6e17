"""The one exception that users are meant to see."""


class VlmcdError(Exception):
    """A fault that the user can act on. Its message is one plain sentence, shown without a traceback."""
