"""How the first operator gets in: with a token from the settings, or one that is left in a file."""

import logging
import shlex
from pathlib import Path

from tocsin.actors.access.first_token import ID, Provide
from tocsin.actors.access.tokens import hash_token, new_token
from tocsin.actors.assembly import Actors
from tocsin.persistence.documents import replace_file

log = logging.getLogger(__name__)

ADMIN_TOKEN_FILE = "admin.token"


async def provide_admin_token(actors: Actors, given: str | None = None) -> bool:
    """Returns whether it wrote the file, which is once in a directory's life."""
    runtime, text = actors.runtime, given or new_token()
    hash = hash_token(text.encode())
    if given is None:
        if actors.first_token.get(ID):
            return False
        # The file first: after a crash in between, the next start begins again.
        replace_file(runtime.store.disk, ADMIN_TOKEN_FILE, f"{text}\n".encode())
    elif actors.revocations.get(hash):
        log.warning("the admin token that was given has been revoked, and stays so; give a new one")
        return False
    elif known := actors.tokens.get(hash):
        if "admin" not in known.terms.permissions:
            log.warning("the admin token that was given is %s, which gains nothing", known.id)
        return False
    provide = Provide(hash, from_settings=given is not None, at=runtime.clock.wall())
    await runtime.ask(actors.first_token, ID, provide)
    return given is None


def welcome(directory: Path, url: str) -> str:
    path = shlex.quote(str(directory.absolute() / ADMIN_TOKEN_FILE))
    return f"""
A token with every permission, for the organization "default", is in {path}
Try, in another terminal:

  KEY=$(python3 -c 'import uuid; print(uuid.uuid4())')
  curl -d '' {url}/$KEY
  curl '{url}/'$KEY'?expire=60'
  export TOCSIN_URL={url} TOCSIN_TOKEN=$(cat {path})
  curl -H "Authorization: Bearer $TOCSIN_TOKEN" \\
       -H 'X-EventCanon-Organization: default' {url}/v1/inspection

The dashboard is at {url}/ui/
"""
