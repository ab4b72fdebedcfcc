"""Taking secrets out of what librdkafka says. It hides most of them itself, but quotes some that it cannot parse."""

import re

from schemas.settings import Table

_SECRET_PROPERTY = re.compile(r"password|passphrase|secret|key\.pem|jaas|oauthbearer\.(config|extensions)")
_ALWAYS = (
    r"(?<=sasl\.oauthbearer\.config beginning at: ).*",
    r"(?<=Invalid sasl\.oauthbearer\.config: ).*",
    r"(?<=://)[^/\s]+(?=@)",  # A URL's user and password.
    r"\beyJ[\w-]+\.[\w.-]+",  # A JSON Web Token.
)


class Redaction:
    def __init__(self, properties: Table) -> None:
        values = (str(value) for name, value in properties.items() if _SECRET_PROPERTY.search(name))
        lines = {line.strip() for value in values for line in value.splitlines()} - {""}
        # Whole words only, or a short password would show by the holes that it leaves in other words.
        secrets = [rf"(?<!\w){re.escape(line)}(?!\w)" for line in sorted(lines, key=len, reverse=True)]
        self._pattern = re.compile("|".join([*_ALWAYS, *secrets]), re.DOTALL)

    def __call__(self, text: str) -> str:
        return self._pattern.sub("[redacted]", text)
