"""Tokens, grants and alert targets after a repair or a restore, which may bring some back."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from tocsin.actors.access import first_token
from tocsin.actors.access.tokens import hash_token
from tocsin.actors.runtime.kind import AnyKind, Overwrite
from tocsin.maintenance.contents import Contents, actors_of, change, shard_of
from tocsin.persistence.disk import Disk
from tocsin.server.first_start import ADMIN_TOKEN_FILE


class Credential(NamedTuple):
    kind: AnyKind
    id: bytes
    name: str
    about: str

    def __str__(self) -> str:
        return f"  {self.kind.name} {self.name} ({self.about})"


def credentials(contents: Contents) -> list[Credential]:
    """Every token, grant and alert target."""
    tokens, grants = contents.actors.tokens, contents.actors.grants
    targets = contents.actors.targets
    found = [
        *(
            Credential(tokens, id, token.id, f"in {token.terms.organization}, {token.terms}")
            for id, token in actors_of(tokens)
        ),
        *(
            Credential(grants, id, id.decode(), f"of {grant.owner}, {grant}")
            for id, grant in actors_of(grants)
        ),
        *(
            Credential(targets, id, target.name, f"of {target.organization}")
            for id, target in actors_of(targets)
        ),
    ]
    return sorted(found, key=str)


def drop_revoked(contents: Contents) -> list[Credential]:
    """Remove those whose revocation is on record, and give them."""
    revoked = [each for each in credentials(contents) if contents.actors.revocations.get(each.id)]
    for each in revoked:
        change(each.kind, each.id, Overwrite(None))
    return revoked


def hash_of_admin_token(disk: Disk) -> bytes | None:
    try:
        return hash_token(disk.read(ADMIN_TOKEN_FILE).strip())
    except FileNotFoundError:
        return None


def leave_a_way_in(contents: Contents, hash: bytes | None, hurt: Collection[int]) -> Iterator[str]:
    """Have the next start write a new token file only if its token, with this hash, was lost."""
    actors = contents.actors
    if hash and (actors.tokens.get(hash) or actors.revocations.get(hash)):
        if not actors.first_token.get(first_token.ID):
            change(actors.first_token, first_token.ID, first_token.Provided(None))
    elif hash and shard_of(hash) in hurt:
        change(actors.first_token, first_token.ID, Overwrite(None))

    if not actors.first_token.get(first_token.ID):
        yield f"The next start writes a new {ADMIN_TOKEN_FILE}, unless it is given a token."
    elif not any("admin" in token.terms.permissions for _, token in actors_of(actors.tokens)):
        yield "No token has the permission admin; `tocsin token create --data` can make one."
