"""Schemathesis' hooks: those for the two API documents, and more for the routes beyond them."""

import os
import re

import conformance
import httpx
import schemathesis
from conformance import swap

from tests.support.accounts import Account
from tocsin.wire.notifications import UUID_FORM
from tocsin.wire.ping_keys import PING_KEY_FORM
from tocsin.wire.watches import TROUBLE

_http = httpx.Client(base_url=os.environ["CONFORMANCE_URL"], trust_env=False)
_acme = Account(_http, os.environ["CONFORMANCE_TOKEN"], "acme")
_WATCH_PATHS = ("/v1/watches/", "/ping/", "/status/", "/api/")
_NAME, _SLUG = "[0-9A-Za-z]{1,200}", "[0-9a-z_-]{1,100}"
_RULES = {"expire": "1d"}  # so that no answer depends on how long the run takes
_JOINED_RULES = ("retire", "every", "cron", "timezone", "grace", "remind")

# Answers that the document gives in words, as no schema can: by kind of failure and operation.
_AS_DOCUMENTED = {
    ("RejectedPositiveData", "explainSchedule"): r'400 {"error":"(invalid_rules|.*give one of)',
    ("RejectedPositiveData", "createSilence"): r'400 {"error":"invalid_silence',
    ("RejectedPositiveData", "pauseWatch"): r'400 {"error":"invalid_pause',
    ("RejectedPositiveData", "pauseTagged"): r'400 {"error":"invalid_pause',
    ("RejectedPositiveData", "listWatches"): r'400 {"error":"parameter_invalid: after',
    ("RejectedPositiveData", "publish"): r'400 {"error":"value_invalid: revision must be',
    ("RejectedPositiveData", "subscribe"): r'400 {"error":"parameter_invalid: ttl',
    ("AcceptedNegativeData", "checkKeys"): r'200 .*"state":"invalid"',
    ("RejectedPositiveData", "createTicket"): r'400 {"error":"value_invalid: expires',
    ("RejectedPositiveData", "stream"): r'400 {"error":"(parameter|organization)_invalid',
    ("ServerError", "getStatus"): rf"503 ({'|'.join(TROUBLE)})\n",
}
for _id in ("publishBatch", "beatKeys", "acknowledgeBatch", "putWatches", "patchWatches"):
    _AS_DOCUMENTED["AcceptedNegativeData", _id] = r'200 .*"status":(400|422)'
for _id in ("putWatch", "patchWatch", "deleteWatch"):
    _AS_DOCUMENTED["RejectedPositiveData", _id] = (
        r'400 {"error":"(invalid_rules|condition_invalid|parent_not_found|dependency_cycle)'
        r'|412 {"error":"watch_(exists|changed|gone)'
    )
for _id in ("checkKeys", "giveBack", "pollMany"):
    _AS_DOCUMENTED["RejectedPositiveData", _id] = (
        r'400 {"error":"value_invalid: (expire|retire|delay|a subscription is named)'
    )
for _id in ("beatKey", "beatKeys"):  # a date-time has no minimum
    _AS_DOCUMENTED["RejectedPositiveData", _id] = "400 .*reset is before the year 1"
for _id in ("createCheck", "updateCheck"):
    _AS_DOCUMENTED["RejectedPositiveData", _id] = "400 "  # rules, channels and limits
for _method in ("Get", "Post", "Put", "Patch", "Delete"):
    # What may follow depends on whether the key is a watch's.
    _AS_DOCUMENTED["RejectedPositiveData", f"pingSignalBy{_method}"] = "400 invalid url format"
# With another method, a path of one segment is that of a malformed key.
for _id in ("getMetrics", "addSlash", "getDashboard"):
    _AS_DOCUMENTED["UnsupportedMethodResponse", _id] = "400 the key is not a UUID"
    _AS_DOCUMENTED["AllowHeaderMismatch", _id] = "405 use one of DELETE, GET, HEAD, POST"


# That one takes any text for a key, and this document is stricter.
schemathesis.hooks.unregister(conformance.before_call)


@schemathesis.hook
def filter_failure(context, failure, case, response):
    kind = type(failure).__name__, case.operation.definition.raw["operationId"]
    if kind[0] == "UseAfterFree" and "DELETE /ping/" in failure.message:
        return False  # that is a ping like any other, and deletes nothing
    answer = _AS_DOCUMENTED.get(kind)
    return not (answer and re.match(answer, f"{response.status_code} {response.text}"))


@schemathesis.hook
def before_call(context, case, kwargs):
    is_positive = case.meta.generation.mode.is_positive
    if case.query and re.fullmatch("[0-5]?[0-9]|60", str(case.query.get("wait"))):
        case.query["wait"] = 0
    if case.query and is_positive:
        swap(case.query, "ttl", ".+", "1h")
    swap(case.path_parameters, "file", "[0-9A-Za-z]+", "index.html")
    if conformance.is_left_as_generated(case):
        return
    conformance.use_real_organization(case)
    if case.path.startswith("/v1/subscriptions/{id}"):
        conformance.use_real_subscription(case.path_parameters, case.body)
    elif polled := _items(case.body, "subscriptions"):
        conformance.use_real_subscription(polled[0])
    elif keys := _items(case.body, "keys"):
        if isinstance(keys[0], str):
            keys[0] = _watch()["key"]
    elif case.path.startswith("/v1/silences"):
        _use_real_silence(case)
    elif case.method == "PUT" and "{name}" in case.path:
        if is_positive and isinstance(case.body, dict):
            case.body = {**case.body, **dict.fromkeys(_JOINED_RULES), **_RULES}
    elif case.path.startswith(_WATCH_PATHS):
        _use_real_watch(case.path_parameters)


def _items(body, field):
    items = body.get(field) if isinstance(body, dict) else None
    return items if isinstance(items, list) else []


def _watch():
    return _acme.request("PUT", "/v1/watches/real", _RULES).json()


def _use_real_silence(case):
    swap(case.body, "watch", _NAME, _watch()["name"])
    if "{id}" in case.path:
        terms = {"reason": "a test", "watch": "real", "duration": "1d"}
        silence = _acme.expect(201, "POST", "/v1/silences", terms)
        swap(case.path_parameters, "id", ".+", silence["id"])


def _use_real_watch(path):
    watch, ping_key = _watch(), "a-ping-key-for-tests"
    _acme.request("PUT", "/v1/ping-key", {"key": ping_key})
    if "what" in (path or ()):
        swap(path, "key", PING_KEY_FORM, ping_key)
        swap(path, "what", _SLUG, "real")
    swap(path, "name", _NAME, "real")
    swap(path, "key", UUID_FORM, watch["key"])
    swap(path, "check", UUID_FORM + "|[0-9a-f]{40}", watch["key"])
    swap(path, "ping_key", PING_KEY_FORM, ping_key)
    swap(path, "slug", _SLUG, "real")
    swap(path, "id", ".+", watch["status_url"].rpartition("/")[2])
