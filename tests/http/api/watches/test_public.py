from xml.etree import ElementTree

from tests.support.in_process import FillingDisk


async def test_the_status_url_is_503_only_in_trouble(team, mock_clock):
    watch = await team.create(expire=10)

    async def status():
        reply = await team.http.get(watch["status_url"])
        assert (await team.http.head(watch["status_url"])).status_code == reply.status_code
        return reply.status_code, reply.text

    assert await status() == (200, "new\n")
    await team.wait(10)
    assert await status() == (503, "expired\n")
    await team.expect(200, "POST", "/v1/watches/backup/pause")
    assert await status() == (200, "paused\n")


async def test_only_the_status_id_opens_it(team):
    watch = await team.create(expire=10)
    for id in (watch["id"], watch["key"], "backup"):
        assert (await team.http.get(f"/status/{id}")).status_code == 404


async def test_the_badge_shows_the_name_as_text(team, mock_clock):
    watch = await team.create('<script a="b">&\uffff', expire=10)
    await team.wait(10)
    reply = await team.http.get(watch["badge_url"])
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/svg+xml")
    texts = ElementTree.fromstring(reply.content).findall("{*}text")
    assert [it.text for it in texts] == ['<script a="b">&', "expired"]
    assert watch["key"] not in reply.text


async def test_a_dead_job_does_not_look_well_while_its_alarm_cannot_be_stored(
    serve, tmp_path, mock_clock
):
    disk = FillingDisk(tmp_path)
    async with serve(disk=disk) as team:
        watch = await team.create(expire=10)
        disk.full = True
        assert (await team.http.post(f"/{watch['key']}")).status_code == 503
        for seconds, status in ((9, 200), (1, 503)):
            await team.wait(seconds)
            for url in (watch["status_url"], watch["badge_url"]):
                assert (await team.http.get(url)).status_code == status
