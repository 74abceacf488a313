from tocsin.actors.watches.history import MOST_ENTRIES, History, HistoryEntry


def failure(revision):
    return HistoryEntry(revision * 1000, "failed", "failed", "failed", revision, 0, -1)


def test_the_newest_entries_and_outputs_are_kept():
    history = History()
    for revision in range(150):
        history = history.adding(failure(revision), b"output %d" % revision)
    entries, outputs = zip(*history.entries(), strict=True)
    assert entries == tuple(failure(149 - age) for age in range(MOST_ENTRIES))
    assert outputs[:4] == (b"output 149", b"output 148", b"output 147", None)


def test_an_event_is_found_by_its_revision_with_its_own_output():
    paused = HistoryEntry(3, "paused", "paused", None, 2)
    history = History().adding(failure(1), b"disk full").adding(failure(2), None)
    history = history.adding(paused, None)
    assert history.raised(1) == (failure(1), b"disk full")
    assert history.raised(2) == (failure(2), None)
    assert history.raised(3) is None


def test_records_of_format_1_keep_their_meaning():
    records = b"".join(
        bytes(8) + bytes([cause, state, event]) + bytes(24)
        for cause, state, event in [(n, n % 8, n % 8) for n in range(11)]
    )
    entries = [entry for entry, _ in History(records).entries()]
    assert " ".join(entry.cause for entry in entries) == (
        "created changed paused resumed started beat finished failed expired overdue missed"
    )
    assert " ".join(f"{entry.state}/{entry.event}" for entry in entries[:8]) == (
        "paused/None failed/started expired/finished overdue/failed missed/expired "
        "running/overdue idle/missed new/recovered"
    )
