"""Importing crontabs and systemd timers."""

import re
import shlex
import subprocess
import uuid

import pytest

from tests.support.processes import ROOT, TOCSIN
from tocsin.cli.importing.job import program_name
from tocsin.client import WatchRules

CRONTAB = r"""# nightly
MAILTO = "ops@example.com"
@reboot /bin/daemon
30 2 * * mon-fri	PGPASSWORD=hunter2 /opt/dump --password hunter2 | gzip > /x 2>&1
CRON_TZ=Asia/Tokyo
RANDOM_DELAY=10
@daily /opt/dump --all
"""


@pytest.fixture
def host():
    return uuid.uuid4().hex


@pytest.fixture
def take(cli, host):
    def take(*arguments, **details):
        tocsin = shlex.join(["env", f"PYTHONPATH={ROOT}", *TOCSIN])
        options = ("--host", host, "--tag", host, "--timezone", "Europe/Oslo", "--tocsin", tocsin)
        return cli("watch", "import", *arguments, *options, **details)

    return take


def as_cron(line):
    """The command ends at the first bare %, and the rest is its input."""
    command, *lines = re.split(r"(?<!\\)%", line.split(" ", 1)[1])
    done = subprocess.run(
        ["/bin/sh", "-c", command.replace(r"\%", "%")],
        input="\n".join(lines),
        env={"PATH": "/usr/bin:/bin", "WHO": "a  b"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    return done.returncode, done.stdout, done.stderr


def test_a_crontab_gives_the_same_watches_at_every_import(take, client, host):
    take("-", "--dry-run", input=CRONTAB)
    assert client.list_watches(tag=host) == []
    result = take("-", input=CRONTAB.replace("\n", "\r\n"))
    watches = client.list_watches(tag=host)
    assert [(it.name, it.cron, it.timezone, it.grace) for it in watches] == [
        (f"dump on {host}", "30 2 * * mon-fri", "Europe/Oslo", 300),
        (f"dump on {host} (2)", "@daily", "Asia/Tokyo", 900),
    ]
    assert "hunter2" not in repr(watches) + result.stderr
    assert all(word in result.stderr for word in ("MAILTO", "@reboot", "pipeline", "redirected"))
    assert result.stdout.splitlines()[:3] == CRONTAB.splitlines()[:3]
    client.rename_watch(watches[0].name, f"a {host}")
    assert take("-", input=CRONTAB).stdout == take("-", input=result.stdout).stdout == result.stdout
    take("-", input=result.stdout.replace("30 2", "45 2"))
    assert [it.cron for it in client.list_watches(tag=host)] == ["45 2 * * mon-fri", "@daily"]


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        (r"""printf '\%s|' "$WHO" it\'s ~root; cat | tr a-z A-Z%one%it's two""", "success"),
        ("cd /usr && X=1 sh -c 'echo $X $PWD >&2; exit 3' # why", "failure"),
        ("/bin/cat -%plain", "success"),
    ],
)
def test_a_wrapped_line_does_what_it_did_and_reports(take, client, host, command, outcome):
    [wrapped] = take("-", input=f"@daily {command}").stdout.splitlines()
    assert as_cron(wrapped) == as_cron(f"@daily {command}")
    [watch] = client.list_watches(tag=host)
    assert [run.outcome for run in watch.runs] == [outcome]


@pytest.mark.parametrize(("option", "output"), [("", None), ("--send-output", "done\n")])
def test_the_output_of_a_success_stays_at_home_by_default(take, client, host, option, output):
    wrapped = take("-", input="@daily /bin/echo done").stdout
    as_cron(wrapped.replace("--key", f"{option} --key"))
    [watch] = client.list_watches(tag=host)
    assert client.watch_history(watch.name).runs[0].output == output


def test_a_line_that_pings_healthchecks_is_pointed_at_its_watch(take, client, host):
    key = client.set_watch(host, WatchRules(every="1d", slug=host)).key
    ping_key = client.set_ping_key()
    moved = (
        f"@daily /bin/a && curl -fsS https://hc-ping.com/{key.upper()}\n"
        f"PING_KEY={ping_key}\n"
        f"@daily curl hc-ping.com/$PING_KEY/{host}/start; /bin/b; curl hc-ping.com/{key}/$?\n"
    )
    left = (
        f"URL=https://hc-ping.com/{key}\n"
        "@daily /bin/c && curl $URL\n"
        f"@daily runitor -uuid {key} -- /bin/d\n"
        f"@daily runitor -ping-key {ping_key} -slug {host} -- /bin/e\n"
        f"@daily curl hc-ping.com/{key} hc-ping.com/{uuid.uuid4()}\n"
    )
    result = take("-", input=moved + left)
    here = re.sub("(https://)?hc-ping.com", f"{client.url}/ping", moved)
    assert result.stdout == here + left
    assert result.stderr.count("now pings it here") == 2
    assert result.stderr.count("see that its pings go to") == 4
    again = take("-", input=here)
    assert again.stdout == here and "see that" not in again.stderr
    assert client.list_watches(tag=host) == []


@pytest.mark.parametrize(
    ("command", "note"),
    [
        (r'[ "$(date +\%u)" = 1 ] && /bin/monthly', "its test is false"),
        ("test -x /bin/a -a ! -d /run/b && /bin/a", "its test is false"),
        ("/bin/backup || logger failed", "a failure before ||"),
        ("test -x /bin/anacron || /bin/daily", None),
        ("cd /srv || exit 1; /bin/a && /bin/b", None),
    ],
)
def test_an_exit_code_that_would_mislead_is_pointed_out(take, command, note):
    notes = take("-", "--dry-run", input=f"@daily {command}").stderr.splitlines()[1:]
    assert [note in it for it in notes] == ([True] if note else [])


def test_a_system_crontab_keeps_its_users_and_its_bad_lines(take, client, host):
    bad = "61 * * * * root /bin/a\n0 0 4 * * * root /bin/b\nnonsense\n"
    result = take("-", input=f"17 * * * *\troot\t/bin/x\n{bad}", expect=1)
    assert result.stdout.startswith("17 * * * *\troot\tenv ") and result.stdout.endswith(bad)
    assert result.stderr.count("not imported") == 3
    assert [it.name for it in client.list_watches(tag=host)] == [f"x on {host}"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("cd /srv && nice -n 10 flock -n /tmp/l python3 jobs/report.py s3cret", "report.py"),
        ("PW=`echo a s3cret b` KEY='x s3cret' sudo -u app ./sync", "sync"),
        ("echo s3cret | sshpass -p s3cret ssh there", "sshpass"),
        ("curl https://u:s3cret@example.com/s3cret", "curl"),
        ("echo 's3cret", "job"),
    ],
)
def test_a_name_comes_from_the_program_alone(command, name):
    assert program_name(command) == name


def test_timers_are_read_with_their_drop_ins(take, client, host, tmp_path):
    files = {
        "a.timer": "[Timer]\nOnCalendar=hourly\nRandomizedDelaySec=1h 30min\n",
        "a.timer.d/9.conf": "[Timer]\nOnCalendar=\nOnCalendar=04:10\nOnCalendar=Sat 12:00 UTC",
        "a.service": '[Service]\nExecStart=+/bin/dump \\\n# why\n "%H" $X\n',
        "b.timer": "[Timer]\nOnBootSec=5min\nOnUnitActiveSec=1w\nAccuracySec=1us\n",
        "b.service": "[Service]\nType=oneshot\nExecStart=/bin/one\nExecStart=/bin/two\n",
        "c.timer": "[Timer]\nOnBootSec=5min\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = take(tmp_path)
    a, b = client.list_watches(tag=host)
    assert (a.oncalendar, a.grace) == ("04:10\nSat 12:00 UTC", 300 + 5_400 + 60)
    assert (b.every, b.grace, b.expire) == (604_800, 300, None)
    assert "c.timer: not imported" in result.stderr
    assert re.search(
        rf'ExecStart=\nExecStart=\+env .*{a.key} -- /bin/dump +"%H" \$X', result.stdout
    )

    finish = re.search("ExecStopPost=-(.*)", result.stdout)[1].replace("$$", "$")
    subprocess.run(shlex.split(finish), env={"SERVICE_RESULT": "timeout"}, check=True, timeout=60)
    assert client.get_watch(b.name).state == "failed"

    listing = "".join(f"# /etc/systemd/system/{name}\n{text}\n" for name, text in files.items())
    assert take("-", input=listing).stdout == result.stdout
    for path, text in re.findall(r"# /etc/systemd/system/(.*)\n([^#]*)", result.stdout):
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(text)
    again = take(tmp_path)
    assert (again.stdout, again.stderr.count("is unchanged")) == ("", 2)


def test_a_paused_import_waits_for_each_jobs_first_run(take, client, host):
    printed = take("-", "--paused", input="@daily uname\n@daily whoami\n").stdout
    assert as_cron(printed.splitlines()[0])[0] == 0
    take("-", "--paused", input=printed)
    states = [(it.name.split()[0], it.state) for it in client.list_watches(tag=host)]
    assert states == [("uname", "idle"), ("whoami", "paused")]
