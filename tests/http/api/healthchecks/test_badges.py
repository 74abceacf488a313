"""Badges for a tag."""

from xml.etree import ElementTree

from tests.http.api.healthchecks.conftest import Project


async def test_a_badge_shows_the_worst_of_its_tag(team, project, mock_clock):
    odd = "a/b.c%41<ä>"
    late = await project.create(tags=f"prod {odd}", timeout=60, grace=60)
    failing = await project.create(tags="prod")
    badges = (await Project(team.server, allow=["inspect"]).call("GET", "badges/"))["badges"]
    assert set(badges) == {"*", "prod", odd}

    async def shown(tag, format):
        return (await team.http.get(badges[tag][format])).json()

    assert await shown("*", "json") == {"status": "up", "total": 2, "grace": 0, "down": 0}
    await project.ping(late)
    await team.wait(70)
    assert await shown("prod", "json") == {"status": "up", "total": 2, "grace": 1, "down": 0}
    assert (await shown("prod", "json3"))["status"] == "late"
    await project.ping(failing, "/fail")
    assert await shown("prod", "shields") == {
        "schemaVersion": 1,
        "label": "prod",
        "message": "down",
        "color": "critical",
    }
    for format, status in (("svg", "up"), ("svg3", "late")):
        drawing = ElementTree.fromstring((await team.http.get(badges[odd][format])).text)
        assert drawing[0].text == f"{odd}: {status}"


async def test_a_badges_url_is_stable_and_opens_no_other_tag(serve):
    async with serve() as team:
        await Project(team.server).create(tags="public secret")
        first = await Project(team.server).call("GET", "badges")
        path = first["badges"]["public"]["svg"].removeprefix(str(team.http.base_url))
        for other in (path.replace("public", "secret"), path.replace(".svg", ".png"), f"{path}ä"):
            assert (await team.http.get(other)).status_code == 404
    async with serve() as team:
        assert (await team.http.get(path)).status_code == 200


async def test_the_late_among_many_are_counted_twice_a_minute(team, project, mock_clock):
    rules = {"every": 10, "grace": "1h", "initial": {"last_signal": "2030-01-01T00:00:00Z"}}
    watches = [{"name": str(n), **rules} for n in range(501)]
    await team.expect(200, "POST", "/v1/batch/watches", {"watches": watches})
    url = (await project.call("GET", "badges/"))["badges"]["*"]["json3"]
    for seconds, late in ((0, 0), (20, 0), (11, 501)):
        await team.wait(seconds)
        assert (await team.http.get(url)).json()["grace"] == late
