"""Keeping a known URI's password and query out of messages, however a library quotes them."""

import re
from urllib.parse import quote, quote_plus, unquote

from psiforge._base.processes.privacy import without_credentials

_HIDDEN = "***"
_SECRET_OPTION = re.compile(r"token|pass|pwd|secret|key|sig|auth|credential|connect", re.I)


def public_part(uri: str) -> str:
    """The URI without its user, password, query and fragment."""
    scheme, separator, rest = uri.partition("://")
    if not separator:
        scheme, rest = "", uri
    credentials, _, place = ("", "", rest) if rest.startswith("/") else rest.rpartition("@")
    if re.search("[?#]", credentials):  # that @ may lie in a query, or that ? in a password
        place = _HIDDEN
    return scheme + separator + re.split("[?#]", place)[0]


def without_secrets_of(uri: str, text: str) -> str:
    """The text without that URI's secrets, whether it holds the whole URI or only pieces."""
    text = without_credentials(text.replace(uri, public_part(uri)))
    password = uri.split("://", 1)[-1].rpartition("@")[0].partition(":")[2]
    options = re.findall(r"[?&;#]([^=&;]*)=([^&;]*)", uri)
    secrets = {password, *(value for name, value in options if _SECRET_OPTION.search(name))}
    if "@" in password:  # a parser takes what follows for the host and the port
        secrets |= set(re.split("[@:/]", password))
    secrets -= {""}
    plain = {unquote(secret) for secret in secrets}
    spellings = secrets | plain | {write(each) for each in plain for write in (quote, quote_plus)}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, _HIDDEN)
    return text
