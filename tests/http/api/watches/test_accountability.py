"""Who changed a watch, and which watches name a target."""


async def acts(team, name):
    entries = (await team.expect(200, "GET", f"/v1/watches/{name}/audit"))["entries"]
    return [(it["by"], it["action"], it["tag"]) for it in entries]


async def silence(team, **subject):
    await team.expect(201, "POST", "/v1/silences", {"duration": 60, "reason": "work", **subject})


async def test_a_watch_s_trail_follows_a_rename_and_holds_nobody_else_s(team):
    ann, stranger = team.colleague(subject="ann"), team.colleague(org="other")
    await silence(ann, tag="db")  # before its time
    await ann.create("job", every=60, tags=["db"])
    await ann.expect(200, "PATCH", "/v1/watches/job", {"name": "moved"})
    await ann.create("job", every=60)
    await ann.create("tag db", every=60)
    for who, subject in (
        (ann, {"tag": "db"}),
        (stranger, {"tag": "db"}),
        (ann, {"watch": "moved"}),
    ):
        await silence(who, **subject)

    assert await acts(team.colleague(allow=["inspect"]), "moved") == [
        ("ann", "silence.created", None),
        ("ann", "silence.created", "db"),
        ("ann", "watch.renamed", None),
        ("ann", "watch.created", None),
    ]
    assert await acts(team, "job") == [("ann", "watch.created", None)]
    id = (await team.watch("moved"))["id"]
    assert await stranger.refusal("GET", f"/v1/watches/{id}/audit") == (404, "watch_not_found")


async def test_watches_are_found_and_counted_by_the_target_that_they_name(team):
    for name, alerts in {"a": ["x", "typo"], "b": ["x"], "c": None, "d": ["typo"]}.items():
        await team.create(name, every=60, alerts=alerts)
    first = await team.page(target="typo", limit=1)
    second = await team.page(target="typo", limit=1, after=first["next"])
    assert [it["name"] for page in (first, second) for it in page["watches"]] == ["a", "d"]
    assert (second["next"], first["counts"]["new"]) == (None, 2)
