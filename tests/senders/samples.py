import time

from msgspec.structs import replace

from tocsin.actors.alerts.news import single
from tocsin.wire.alerts import Alert

TIME = "2030-01-01T02:35:00.000Z"


def wall():
    return int(time.time() * 1000)


def alert(name="backup", state="failed", **details):
    return Alert("watch_" + "7" * 30, name, (), state, TIME, "exit code 3", "1", **details)


def notice(*named, **details):
    about = alert(*named, **details)
    return replace(single("1", about, TIME), incident=about.id)
