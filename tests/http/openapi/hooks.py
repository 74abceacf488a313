"""Schemathesis' hooks: those for the two API documents, and more for the routes beyond them."""

import os
import re
from itertools import count

import conformance
import httpx
import schemathesis
from conformance import _swap

from tests.support.accounts import Account
from tocsin.wire.watches import TROUBLE

_http = httpx.Client(base_url=os.environ["CONFORMANCE_URL"], trust_env=False)
_acme = Account(_http, os.environ["CONFORMANCE_TOKEN"], "acme")
_calls = count()
_WATCH_PATHS = ("/v1/watches/", "/ping/", "/status/", "/api/")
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
for _id in ("createCheck", "updateCheck"):
    _AS_DOCUMENTED["RejectedPositiveData", _id] = "400 "  # rules, channels and limits
for _method in ("Get", "Post", "Put", "Patch", "Delete"):
    # What may follow depends on whether the key is a watch's.
    _AS_DOCUMENTED["RejectedPositiveData", f"pingSignalBy{_method}"] = "400 invalid url format"
# With another method, a path of one segment is that of a malformed key.
for _id in ("getMetrics", "addSlash", "getDashboard"):
    _AS_DOCUMENTED["UnsupportedMethodResponse", _id] = "400 the key is not a UUID"
    _AS_DOCUMENTED["AllowHeaderMismatch", _id] = "405 use one of DELETE, GET, HEAD, POST"


def _ping_key():
    return _acme.request("PUT", "/v1/ping-key", {"key": "a-ping-key-for-tests"}).json()["key"]


# Called from here instead: it takes any text for a key, and this document is stricter.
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
    if "{key}" not in case.path:
        conformance.before_call(context, case, kwargs)
    if case.query and re.fullmatch("[0-5]?[0-9]|60", str(case.query.get("wait"))):
        case.query["wait"] = 0
    if case.query and case.meta.generation.mode.is_positive:
        _swap(case.query, "ttl", "(?s).+", "1h")
    _swap(case.path_parameters, "file", "[0-9A-Za-z]+", "index.html")
    if next(_calls) % 3 == 0 or not case.path.startswith(_WATCH_PATHS):
        return
    if case.method == "PUT" and "{name}" in case.path:
        if case.meta.generation.mode.is_positive and isinstance(case.body, dict):
            case.body = {**case.body, **dict.fromkeys(_JOINED_RULES), "expire": 60}
        return
    watch = _acme.request("PUT", "/v1/watches/real", {"expire": 60}).json()
    _swap(case.path_parameters, "name", "[0-9A-Za-z]{1,200}", "real")
    _swap(case.path_parameters, "key", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", watch["key"])
    _swap(case.path_parameters, "check", "[0-9a-f-]{36}", watch["key"])
    _swap(case.path_parameters, "ping_key", "[0-9A-Za-z_-]{16,64}", _ping_key())
    _swap(case.path_parameters, "slug", "[0-9a-z_-]{1,100}", "real")
    _swap(case.path_parameters, "id", ".+", watch["status_url"].rpartition("/")[2])
