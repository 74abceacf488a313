"""What a first `serve` leaves for its operator: a token, and something to try."""

import shlex
import time
from pathlib import Path

from tocsin.http.access.records import PERMISSIONS, access_register
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import replace_file

ADMIN_TOKEN_FILE = "admin.token"


def issue_admin_token(directory: Path) -> bool:
    """Once in a directory's life, so that revoking it lasts. Returns whether that was now."""
    register = access_register(directory)
    if register.read().admin_issued:
        return False
    with register.editing() as records:
        text = records.issue("admin", "default", PERMISSIONS, now=time.time_ns() // 10**6)
        replace_file(Disk(directory), ADMIN_TOKEN_FILE, f"{text}\n".encode())
        records.admin_issued = True
    return True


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
