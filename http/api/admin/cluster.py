"""The members of the cluster."""

from tocsin.actors.refusals import NotFound
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire.cluster import Cluster, ClusterMember

ROUTES = Routes()


@ROUTES.add(
    "GET /v1/admin/cluster",
    "getCluster",
    ADMIN,
    replies={
        200: doc.json(Cluster, "Ordered by URL."),
        404: doc.error("The server runs alone."),
    },
    own=True,
)
async def describe(api: Api, request: Request, operator: Principal) -> Response:
    """List the cluster's members.

    The member that is asked gives its own view, so it answers also when there is no leader.
    """
    standing, relay = api.cluster, api.relay
    if standing is None or relay is None:
        raise NotFound("no_cluster", "no server with --cluster is running here")
    members = [
        ClusterMember(
            it.url, it.version, it.leads, it.can_lead, it.lag, round(it.silent_seconds, 1)
        )
        for it in standing.members()
    ]
    leader = standing.url if standing.leading else standing.leader
    view = Cluster(standing.url, leader, relay.reaches_leader, standing.term, members)
    return JSON_OK, encode_json(view)
