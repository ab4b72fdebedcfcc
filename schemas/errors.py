"""The errors that users are meant to read."""


class PrequentError(Exception):
    """Ends the program with this one message, which names the cause and the cure."""


class BadRecordError(Exception):
    """One record cannot be used. It becomes a dead letter, so the message never quotes its values."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
