from msgspec.structs import replace

from tocsin.actors.alerts.notices import single
from tocsin.wire.alerts import Alert

TIME = "2030-01-01T02:35:00.000Z"


def alert(name="backup", state="failed", **details):
    return Alert("watch_" + "7" * 30, name, (), state, TIME, "exit code 3", "1", **details)


def notice(*named, **details):
    about = alert(*named, **details)
    return replace(single("1", about, TIME), incident=about.id)
