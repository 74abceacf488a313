import json
import os
from urllib.parse import quote_plus

import pytest

from tocsin.client import new_key
from tocsin.client.masking import output_to_send

KEY = new_key()


@pytest.fixture
def sent(monkeypatch):
    def sent(output, **variables):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", variables)
            return output_to_send(output, KEY).decode()

    return sent


SECRET_NAMES = "PGPASSWORD MYSQL_PWD db_pass SSHPASS BORG_PASSPHRASE APIKEY SECRET_KEY_BASE GH_PAT"
PLAIN_NAMES = "PWD OLDPWD PATH SSH_AUTH_SOCK GIT_AUTHOR_NAME KEYBOARD PASSWORD_FILE CACHE_BYPASS"


@pytest.mark.parametrize("name", [*SECRET_NAMES.split(), *PLAIN_NAMES.split()])
def test_the_name_tells_whether_a_value_is_secret(sent, name):
    shown = "<secret>" if name in SECRET_NAMES.split() else "a.b*c(d"
    assert sent("got a.b*c(d.", **{name: "a.b*c(d"}) == f"got {shown}."


def test_values_that_any_text_has_are_left(sent):
    assert sent("exit 1: true", USE_TOKEN="true", KEY="1", SECRET="") == "exit 1: true"


def test_a_secret_is_found_as_programs_write_it(sent):
    secret = 'it\'s "så" 50%'
    coloured = f"{secret[:4]}\x1b[31m{secret[4:]}\x1b[0m"
    forms = [quote_plus(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1], coloured]
    assert sent("|".join(forms), TOKEN=f"{secret}\n") == "|".join(["<secret>"] * 4)


def test_parts_of_values_are_masked(sent):
    variables = {
        "DATABASE_URL": "postgres://app:p%40ss-word@db/app",
        "ODBC": "Server=db;Pwd=other-one;",
        "DEPLOY_KEY": "first-line\nsecond-line",
        "PASS": "second",
    }
    assert sent("app p@ss-word other-one second-line", **variables) == "app" + " <secret>" * 3


def test_no_cut_leaves_a_part_of_a_secret(sent):
    for padding in range(14_060, 14_100):
        assert "zq" not in sent(f"{'.' * 99} zq zq zq zq zq{' ' * padding}", PASS="zq zq zq zq zq")


def test_a_traceback_is_sent_without_secrets(proxied, proxy, server, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret := "hunter2")
    message = f"{secret} {KEY.upper()} {server.token} https://me:{secret[::-1]}@example.org/"
    with pytest.raises(OSError), proxied.job(KEY):
        raise OSError(message)
    assert proxy.exchanges[-1].body.decode().splitlines()[-1] == (
        "OSError: <secret> xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx <secret> https://<secret>@example.org/"
    )
