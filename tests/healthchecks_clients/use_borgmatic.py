"""Reports a backup that succeeds and one that fails, through borgmatic's own hook."""

import logging
import sys
from unittest import TestCase

from borgmatic.hooks.monitoring import healthchecks
from borgmatic.hooks.monitoring.monitor import State

url, *create = sys.argv[1:]
assert url.startswith("http://127.0.0.1:")  # anything else would go to the hook's default host
hook = {"ping_url": url, "send_logs": True, "create_slug": bool(create)}
log = logging.getLogger()
log.addHandler(logging.NullHandler(logging.INFO))  # in place of borgmatic's console
log.setLevel(logging.INFO)

long_log = [*(f"A /home/file {number}" for number in range(9_000)), "Repository is full"]
for lines, ending in ((["Creating archive"], State.FINISH), (long_log, State.FAIL)):
    healthchecks.initialize_monitor(hook, {}, "test.yaml", logging.INFO, False)
    for state in (State.START, State.LOG, ending):
        with TestCase().assertNoLogs(healthchecks.logger, logging.WARNING):  # its only complaint
            healthchecks.ping_monitor(hook, {}, "test.yaml", state, logging.INFO, False)
        for line in lines if state is State.START else ():
            log.info(line)
    healthchecks.destroy_monitor(hook, {}, logging.INFO, False)
