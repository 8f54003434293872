import datetime
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from facecue import Detector, Server, ServerError, SettingError
from facecue.link.health import check_health
from facecue_common.connection import Connection, Endpoint
from facecue_server.credentials import kept_identity, kept_token
from facecue_server.hosting import AttentionServer
from facecue_server.security import Security
from serving import string_for

PIN = "A" * 43


def refusal(address, **settings):
    with pytest.raises(ServerError) as caught:
        Detector(server=Server(address, patience=0, **settings))
    return str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"token": ""}, "token is missing"),
        ({"token": "0" * 32}, "token is wrong"),
        ({"pin": PIN}, "wrong identity"),
        ({"pin": ""}, "wrong identity"),
        ({"tls": False, "pin": ""}, "wants TLS and a connection string"),
    ],
)
def test_a_refusal_names_its_cause_and_not_the_token(secure, change, cause):
    message = refusal(string_for(secure, **change))
    assert cause in message
    assert secure.connection.token not in message


def test_a_pinned_string_is_no_good_for_a_server_without_tls(secure, server):
    assert "does not speak TLS" in refusal(string_for(secure, server.address))


def test_a_server_that_comes_back_as_another_gets_no_frame(tmp_path, portrait):
    with AttentionServer("127.0.0.1:0", security=Security(tmp_path / "a")) as first:
        remote = Detector(server=Server(first.connection.reveal(), patience=2))
    (tmp_path / "b").mkdir()
    shutil.copy(tmp_path / "a" / "token", tmp_path / "b")
    with (
        remote,
        AttentionServer(first.address, security=Security(tmp_path / "b")),
        pytest.raises(ServerError, match="certificate is not trusted"),
    ):
        remote.detect(portrait)


def test_the_string_survives_a_restart_and_a_new_address(secure, credentials, portrait):
    with (
        AttentionServer("localhost:0", security=Security(credentials)) as moved,
        Detector(server=string_for(secure, moved.address)) as remote,
    ):
        assert remote.detect(portrait)
        assert string_for(secure, moved.address) == moved.connection.reveal()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_credentials_are_for_their_owner_alone_even_after_a_careless_copy(tmp_path):
    def modes():
        kept_token(folder), kept_identity(folder)
        return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}

    folder = tmp_path / "new"
    private = dict.fromkeys(["token", "key.pem", "certificate.pem"], 0o600)
    assert modes() == private
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    (folder / "key.pem").chmod(0o644)
    assert modes() == private


def test_servers_that_start_together_share_one_identity(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        made = pool.map(lambda _: (kept_token(tmp_path), kept_identity(tmp_path).pin), range(8))
    assert len(set(made)) == 1


@pytest.mark.parametrize("name", ["token", "key.pem", "certificate.pem"])
def test_damaged_credentials_are_an_error_and_are_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("")
    with pytest.raises(ServerError, match=name):
        AttentionServer("127.0.0.1:0", security=Security(tmp_path))
    assert (tmp_path / name).read_text() == ""


def issue(folder, host, days=1):
    """An authority's file, and settings with a certificate that it has signed."""
    keys = [ec.generate_private_key(ec.SECP256R1()) for _ in range(2)]
    names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in ("authority", host)]
    extensions = (
        x509.BasicConstraints(True, None),
        x509.SubjectAlternativeName([x509.DNSName(host)]),
    )
    now = datetime.datetime.now(datetime.UTC)
    dates = now - datetime.timedelta(9), now + datetime.timedelta(days)
    for file, key, name, extension in zip(("ca", "chain"), keys, names, extensions, strict=True):
        builder = x509.CertificateBuilder(names[0], name, key.public_key(), 1, *dates)
        certificate = builder.add_extension(extension, False).sign(keys[0], hashes.SHA256())
        (folder / file).write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (folder / "key").write_bytes(keys[1].private_bytes(*form, serialization.NoEncryption()))
    return folder / "ca", Security(folder, folder / "chain", folder / "key")


def test_users_can_bring_their_own_certificate(tmp_path, portrait):
    authority, security = issue(tmp_path, "localhost")
    with AttentionServer("127.0.0.1:0", security=security) as own:
        string = own.connection.reveal()
        with Detector(server=Server(string, authority=authority)) as remote:
            assert remote.detect(portrait)
        assert "not trusted" in refusal(string)
        assert "not trusted" in refusal(string_for(own, own.address), authority=authority)


def test_a_certificate_that_no_client_would_take_is_refused_at_the_start(tmp_path):
    with pytest.raises(ServerError, match="expired"):
        AttentionServer("127.0.0.1:0", security=issue(tmp_path, "localhost", days=-1)[1])
    kept_identity(tmp_path)
    mismatched = Security(tmp_path, tmp_path / "chain", tmp_path / "key.pem")
    with pytest.raises(ServerError, match="not a PEM certificate and its key"):
        AttentionServer("127.0.0.1:0", security=mismatched)


def test_plaintext_keeps_the_token(tmp_path, portrait):
    with AttentionServer("127.0.0.1:0", security=Security(tmp_path, plaintext=True)) as plain:
        with Detector(server=plain.connection.reveal()) as remote:
            assert remote.detect(portrait)
        assert "token is missing" in refusal(plain.address)


def test_the_health_check_needs_no_token_but_the_right_server(secure):
    check_health(string_for(secure, token=""))
    with pytest.raises(ServerError, match="not the one that is pinned"):
        check_health(string_for(secure, pin=PIN))


hosts = st.sampled_from(["attic", "cam-1.local", "10.7.0.1", "::1", "fe80::1%eth0"])


@given(
    st.lists(st.builds(Endpoint, hosts, st.integers(1, 65535)), min_size=1, max_size=3),
    st.text("abcXYZ019_-", max_size=40),
    st.sampled_from([(True, PIN, False), (True, "", False), (False, "", True)]),
)
def test_a_string_reads_back_as_it_was_written(endpoints, token, kind):
    connection = Connection(tuple(endpoints), kind[0], token, *kind[1:])
    assert Connection.parse(f" {connection.reveal()}\r\n") == connection


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_string_can_be_kept_in_a_file(secure, tmp_path, encoding):
    (tmp_path / "s").write_text(secure.connection.reveal() + "\r\n", encoding)
    assert Connection.parse(f"@{tmp_path / 's'}") == secure.connection


@pytest.mark.parametrize(
    "text", [f"facecue://secret@a:1/{PIN[:-1]}", "secret@a:1", "facecue://secret@a:99999", "a:b"]
)
def test_a_mangled_string_is_refused_without_being_repeated(text):
    with pytest.raises(SettingError, match="connection string") as caught:
        Connection.parse(text)
    assert "secret" not in str(caught.value) + repr(Server(text))
