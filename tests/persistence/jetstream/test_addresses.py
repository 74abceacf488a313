import pytest

from tocsin.persistence.jetstream.settings import Address, parse_addresses


@pytest.mark.parametrize(
    ("text", "url", "login"),
    [
        ("nats://broker:4333", "nats://broker:4333", {}),
        (" NATS://Broker/ \n", "nats://broker:4222", {}),
        ("broker", "nats://broker:4222", {}),
        ("broker:4333", "nats://broker:4333", {}),
        ("tls://[::1]", "tls://[::1]:4222", {}),
        ("nats://s3cret@broker", "nats://broker:4222", {"token": "s3cret"}),
        ("ann:p@ss:w%2Frd@broker", "nats://broker:4222", {"user": "ann", "password": "p@ss:w/rd"}),
    ],
)
def test_a_url_as_people_write_it(text, url, login):
    assert parse_addresses(text) == (Address(url, login),)


def test_a_list_may_have_spaces_and_a_last_comma():
    assert [each.url for each in parse_addresses("a, b:1,")] == ["nats://a:4222", "nats://b:1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "bad host"),
        ("nats://", "bad host"),
        ("nats://a b", "bad host"),
        ("nats://broker:99999", "bad host or port"),
        ("nats://[s3cret", "bad host"),
        ("http://s3cret@broker", "neither nats:// nor tls://"),
        ("nats://ann:s3cret/x@broker", "bad host or port"),
        ("nats://s3cret/x@broker", "goes on after"),
        ("nats://ann:s3cret,x@broker", "URL 1 of 2"),
    ],
)
def test_a_bad_url_is_explained_and_never_quoted(text, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        parse_addresses(text)
    assert "s3cret" not in str(raised.value)


def test_an_address_prints_without_its_secret():
    assert "s3cret" not in repr(parse_addresses("ann:s3cret@broker,s3cret@other"))
