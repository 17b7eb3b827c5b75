"""Looking for a secret in files, in the encodings that libraries give their pickles."""

import base64
from contextlib import suppress
from pathlib import Path


def files_in(*folders):
    """The content of every file below these folders, by its path."""
    found = {}
    for file in (file for folder in folders for file in Path(folder).rglob("*")):
        with suppress(FileNotFoundError):  # servers are still at work
            if file.is_file():
                found[str(file)] = file.read_bytes()
    return found


def holders_of(secret, files):
    """The names of the files that hold it as text, hex or base64."""
    plain = secret.encode()
    forms = {plain, plain.hex().encode(), plain.hex().upper().encode()}
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        # Base64 depends on where the secret starts, and its ends on the neighbouring bytes.
        forms |= {encode(bytes(shift) + plain)[4:-4] for shift in range(3)}
    return {name for name, content in files.items() if any(form in content for form in forms)}
