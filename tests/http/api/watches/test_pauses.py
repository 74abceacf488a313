async def test_a_tags_pause_and_resume_leave_a_watchs_own_pause_alone(team, mock_clock):
    for name in ("own", "other"):
        await team.create(name, expire="1h", tags=["db"])
    await team.expect(200, "POST", "/v1/watches/own/pause")
    await team.expect(200, "POST", "/v1/batch/pause", {"tag": "db", "duration": 2})
    await team.wait(3)
    assert [await team.state(name) for name in ("own", "other")] == ["paused", "new"]
    await team.expect(200, "POST", "/v1/batch/pause", {"tag": "db"})
    await team.expect(200, "POST", "/v1/batch/resume", {"tag": "db"})
    assert [await team.state(name) for name in ("own", "other")] == ["paused", "new"]
