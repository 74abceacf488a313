"""`tocsin cluster`."""

import click

from tocsin.cli.admin.connection import Admin, with_admin
from tocsin.cli.display import print_json, print_table, printable
from tocsin.cli.options import json_option
from tocsin.wire.cluster import Cluster, ClusterMember

_SILENT_SECONDS = 1


@click.group()
def cluster() -> None:
    """Look at a cluster."""


@cluster.command()
@json_option
@with_admin()
def status(admin: Admin, as_json: bool) -> None:
    """Show the members, the leader, each one's lag in commits, and their versions.

    It is the view of the member that is asked. The exit status is 1 if that reaches no leader.
    """
    view = admin.call("GET", "/v1/admin/cluster", reply=Cluster)
    if as_json:
        print_json(view)
    else:
        rows = [(each.url, _role(each), each.lag, each.version) for each in view.members]
        print_table([("MEMBER", "ROLE", "LAG", "VERSION"), *rows])
    if view.leader is None:
        raise click.ClickException("there is no leader; if that lasts, check the brokers")
    if not view.reaches_leader:
        raise click.ClickException(
            printable(f"{view.seen_by} cannot reach the leader; check its --advertise")
        )


def _role(member: ClusterMember) -> str:
    if member.silent_seconds >= _SILENT_SECONDS:
        return f"silent for {member.silent_seconds:.0f}s"
    if member.leads:
        return "leader"
    return "standby" if member.can_lead else "standby, cannot lead"
