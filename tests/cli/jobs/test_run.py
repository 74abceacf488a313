import pty
import re
import signal
import subprocess
import sys

import pytest

from tests.support.processes import ROOT, TOCSIN, environment, wait_until
from tocsin.client import WatchRules, new_key

EXEC = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
LOGIN = f"import os; os.login_tty(os.dup(0)); {EXEC}"


@pytest.fixture
def key(client):
    return client.set_watch(f"run-{new_key()[:13]}", WatchRules(every="1d")).key


@pytest.fixture
def start(proxy, key):
    def start(script, *options, url=proxy.url, before=(), **popen):
        command = [*TOCSIN, "run", "--url", url, "--key", key, *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        job = ["sh", "-c", script] if isinstance(script, str) else script
        return subprocess.Popen([*before, *command, *job], **pipes | popen)

    # A shell has INT ignored for `make test &`, and the command would inherit that.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, former)


def without_run(exchange):
    return exchange.line.partition("run=")[0][:-1]


def outcome(process, given=None):
    out, err = process.communicate(given, timeout=30)
    return process.returncode, out, err


def test_input_and_output_pass_through_while_it_beats(start, proxy, key):
    process = start("cat; echo note >&2", "--beat-every", "0.01", "--", stdin=subprocess.PIPE)
    wait_until(lambda: len(proxy.exchanges) >= 3)
    data = bytes(range(256)) * 4_096
    assert outcome(process, data) == (0, data, b"note\n")
    first, *beats, last = map(without_run, proxy.exchanges)
    assert (first, {beat.partition("=")[0] for beat in beats}, last) == (
        f"POST /{key}?reset=now",
        {f"POST /{key}?running"},
        f"DELETE /{key}",
    )


def test_a_failure_sends_its_code_and_the_end_of_its_output_in_order(start, proxy, key):
    script = f"seq 9000; printf '\\377' >&2; echo {key}; echo gave up >&2; exit 7"
    code, out, _ = outcome(start(script, stderr=subprocess.STDOUT))
    assert code == 7
    assert out.endswith(f"9000\n\xff{key}\ngave up\n".encode("latin-1"))
    finish = proxy.exchanges[-1]
    assert (without_run(finish), finish.status) == (f"DELETE /{key}?exit=7", 200)
    assert 10_000 < len(finish.body) < 15_000
    assert finish.body.endswith(f"9000\n\ufffd{re.sub('[^-]', 'x', key)}\ngave up\n".encode())


def test_output_can_be_withheld(start, proxy):
    assert outcome(start("echo private; exit 1", "--withhold-output")) == (1, b"private\n", b"")
    assert proxy.exchanges[-1].body == b""


def test_the_command_runs_without_a_server(start, dead_url, key):
    code, out, err = outcome(start("echo done; exit 4", "--retry", "0", url=dead_url))
    assert (code, out) == (4, b"done\n")
    assert b"cannot be reported" in err and key.encode() not in err


def test_signals_reach_the_command_and_its_death_is_reported(start, proxy):
    script = (
        'for s in USR1 INT ALRM; do trap "echo $s" $s; done; echo; while sleep 0.01; do :; done'
    )
    process = start(script, start_new_session=True)
    assert process.stdout.readline() == b"\n"
    for name in ("USR1", "INT", "ALRM"):
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.stdout.readline() == f"{name}\n".encode()
    process.terminate()
    assert outcome(process)[0] == 143
    assert without_run(proxy.exchanges[-1]).endswith("?exit=143")


def test_a_signal_that_comes_before_the_command_is_not_lost(start, proxy):
    starting, release = proxy.hold_reply("POST")
    process = start(["sleep", "30"])
    assert starting.wait(30)
    process.terminate()
    release.set()
    assert outcome(process)[0] == 143
    assert without_run(proxy.exchanges[-1]).endswith("?exit=143")


def test_ctrl_c_in_a_terminal_is_not_sent_a_second_time(start):
    # The command leaves the terminal's process group, so any INT that it gets came from us.
    job = (
        "import os, signal as s; os.setpgid(0, 0); both = {s.SIGINT, s.SIGTERM};"
        "s.pthread_sigmask(s.SIG_BLOCK, both); print(flush=True); print(s.sigwait(both).name)"
    )
    keyboard, terminal = pty.openpty()
    process = start(
        [sys.executable, "-c", job], before=[sys.executable, "-c", LOGIN], stdin=terminal
    )
    with open(keyboard, "r+b", buffering=0) as screen, open(terminal):
        screen.readline()
        screen.write(b"\x03")
        assert screen.read(2) == b"^C"
        process.terminate()
        assert screen.readline() == b"SIGTERM\r\n"
        assert outcome(process)[0] == 0


def test_a_signal_that_nohup_ignores_stays_ignored(start):
    process = start("kill -HUP $$; echo alive", before=["nohup"], stdin=subprocess.DEVNULL)
    assert outcome(process) == (0, b"alive\n", b"")


@pytest.mark.parametrize(("path", "code"), [("missing", 127), ("", 126)])
def test_a_command_that_cannot_start_is_a_failure(start, proxy, tmp_path, path, code):
    returned, _, err = outcome(start([tmp_path / path]))
    assert returned == code
    assert err.startswith(b"tocsin: cannot run")
    assert (without_run(proxy.exchanges[-1])[-9:], proxy.exchanges[-1].body) == (
        f"?exit={code}",
        err,
    )


def test_a_script_without_a_shebang_runs_in_the_environment_that_cron_gave(start, tmp_path):
    script = tmp_path / "job"
    script.write_text('echo "$1, ${LC_CTYPE-no locale}, $SUM"')
    script.chmod(0o700)
    bare = {"PYTHONPATH": str(ROOT), "SUM": "1+1=2"}
    assert outcome(start([script, "a b"], env=bare)) == (0, b"a b, no locale, 1+1=2\n", b"")


def test_a_background_child_outlives_it_and_its_output_arrives(start, tmp_path):
    script = "exec 3<&0; (read go <&3; echo late; echo later >&2) & echo early"
    with (tmp_path / "out").open("ab") as out:
        process = start(script, stdin=subprocess.PIPE, stdout=out)
    assert process.wait(30) == 0
    assert (tmp_path / "out").read_text() == "early\n"
    assert outcome(process, b"go\n")[2] == b"later\n"
    wait_until(lambda: (tmp_path / "out").read_text() == "early\nlate\n")


def test_a_failure_is_seen_though_the_parent_ignores_its_children(start):
    ignoring = f"import signal as s; s.signal(s.SIGCHLD, s.SIG_IGN); {EXEC}"
    assert outcome(start("exit 3", before=[sys.executable, "-c", ignoring]))[0] == 3


def test_ctrl_c_that_ends_the_command_ends_the_script_around_it(start, proxy):
    keyboard, terminal = pty.openpty()
    process = start("echo; exec sleep 30", before=[sys.executable, "-c", LOGIN], stdin=terminal)
    with open(keyboard, "r+b", buffering=0) as screen, open(terminal):
        screen.readline()
        screen.write(b"\x03")
        assert outcome(process)[0] == -signal.SIGINT
    assert without_run(proxy.exchanges[-1]).endswith("?exit=130")


def test_it_runs_whatever_is_wrong_with_the_connections_settings(start):
    bad = environment(TOCSIN_TIMEOUT="soon")
    code, out, err = outcome(start("echo ran; exit 4", url="http://me:hunter2@[::1", env=bad))
    assert (code, out) == (4, b"ran\n")
    assert b"TOCSIN_TIMEOUT is ignored" in err and b"URL" in err and b"hunter2" not in err


def test_a_warning_that_cannot_be_written_leaves_the_exit_code_alone(start):
    with open("/dev/full", "wb") as full:
        assert outcome(start("true", "--key", new_key(), stderr=full))[0] == 0


def test_secrets_are_masked_in_what_is_sent_and_nowhere_else(start, proxy):
    script = 'printf "login %s" "${PGPASSWORD%????}"; echo oops >&2; echo "ter2 refused"; exit 1'
    _, out, _ = outcome(start(script, env=environment(PGPASSWORD="my-hunter2")))
    assert out == b"login my-hunter2 refused\n"
    assert sorted(proxy.exchanges[-1].body.splitlines()) == [b"login <secret> refused", b"oops"]


def test_a_reader_that_leaves_ends_the_command_as_a_pipe_would(start):
    process = start(["yes"], stderr=None)
    process.stdout.close()
    assert process.wait(30) == 128 + signal.SIGPIPE


def test_output_that_cannot_be_written_is_a_failure(start, proxy):
    with open("/dev/full", "wb") as full:
        code, _, err = outcome(start("seq 100000 && echo alive >&2", stdout=full))
    assert (code, err[:6]) == (74, b"alive\n")
    assert b"No space left" in err and b"No space left" in proxy.exchanges[-1].body


def test_a_malformed_key_is_an_error_and_nothing_runs(start, proxy):
    code, out, err = outcome(start("echo ran", "--key", "backup"))
    assert (code, out, proxy.exchanges) == (2, b"", [])
    assert b"tocsin key new" in err
