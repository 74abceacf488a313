"""No request that tells of a failure passes for a success."""

import uuid

import pytest

from tests.support.calls import body, refusal
from tocsin.actors.refusals import Invalid
from tocsin.http.api.keys.inputs import refuse_outcome

FAILURES = """
    exit=3 exit=-9 exit= EXIT=3 exitcode=3 exitcode=0 exit_code=1 exit-status=1 ExitCode=2
    %65xit=3 amp;exit=3 exit[]=3 rc=1 retcode=1 return_code=2 returncode=137 errorlevel=1
    status_code=1 code=3 status=down state=fail result=FAILURE outcome=cancelled fail failed=true
    failure=1 error=disk+full success=false ok=0 exit=0&exit=3 _=17&exitcode=3
""".split()  # noqa: SIM905
HARMLESS = ["exit=0", "_=1700000000", "cb=3", "code=f3a9", "state=TX", "error=0", "success=true"]


@pytest.fixture
async def key(acme):
    return body(await acme.request("PUT", "/v1/watches/job", {"every": 3600}), 201)["key"]


async def state(acme):
    return body(await acme.request("GET", "/v1/watches/job"))["state"]


@pytest.mark.parametrize("query", FAILURES)
def test_spellings_of_failure(query):
    with pytest.raises(Invalid):
        refuse_outcome(query.encode(), "")


async def test_other_parameters_are_ignored(server, key):
    for query in HARMLESS:
        for path in (f"/{key}", f"/ping/{key}"):
            assert (await server.http.post(f"{path}?{query}")).status_code == 200, query


async def test_it_is_refused_wherever_it_would_be_ignored(server, acme, key):
    forms = [(method, f"/{key}") for method in ("GET", "POST", "DELETE")]
    forms += [
        (method, f"/ping/{key}{ending}")
        for method in ("GET", "POST", "DELETE")
        for ending in ("", "/0", "/00", "/start")
    ]
    for method, path in forms:
        for query in ("exitcode=3", "state=fail"):
            reply = await server.http.request(method, f"{path}?{query}")
            assert (reply.status_code, query.partition("=")[0] in reply.text) == (400, True), path
    batch = await acme.request("POST", "/v1/batch/beats?exit=3", {"keys": [key]})
    assert refusal(batch) == (400, "parameter_invalid")
    # What a client of the key API sends, if its base URL ends in /ping.
    for method, query in (("POST", "reset=now"), ("POST", "running=5"), ("DELETE", "exit=3")):
        assert (await server.http.request(method, f"/ping/{key}?{query}")).status_code == 400
    assert await state(acme) == "new"


async def test_a_failure_lands_by_any_method_and_with_any_extras(server, acme, key):
    forms = [(method, f"/ping/{key}/fail") for method in ("HEAD", "PUT", "PATCH", "DELETE")]
    forms += [("PUT", f"/ping/{key}/3?error=x"), ("DELETE", f"/{key}?exit=3&exitcode=3")]
    for method, target in forms:
        assert (await server.http.put(f"/ping/{key}")).status_code == 200
        assert await state(acme) == "idle"
        assert (await server.http.request(method, target, content=b"oh")).status_code == 200
        [run, *_] = body(await acme.request("GET", "/v1/watches/job/history"))["runs"]
        assert (await state(acme), run["output"]) == ("failed", "oh"), (method, target)


async def test_batch_beats_take_a_beats_parameters(server, acme):
    keys = {"keys": [str(uuid.uuid4()) for _ in range(2)]}
    body(await acme.request("POST", "/v1/batch/beats?reset=2020-02-02T02:02:02Z", keys))
    for key in keys["keys"]:
        assert body(await server.http.get(f"/{key}"))["reset"] == "2020-02-02T02:02:02Z"
    body(await acme.request("POST", "/v1/batch/beats?reset=now", keys))
    assert (await server.http.get(f"/{key}?retire=60")).status_code == 200
    for query in ("reset=soon", "resets=now", "running=-1"):
        reply = await acme.request("POST", f"/v1/batch/beats?{query}", keys)
        assert refusal(reply) == (400, "parameter_invalid")
