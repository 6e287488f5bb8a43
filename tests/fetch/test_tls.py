import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from scheduler.config import load_settings
from scheduler.errors import InputError
from scheduler.fetch.http import HttpTransport
from scheduler.fetch.transport import Request
from tests.site import Site

PEM = serialization.Encoding.PEM


def home_made_server(address):
    """As `openssl req` makes them, without key usages and identifiers. The CA is conf/ca.pem."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def certificate(name, owner, extension):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "CA"))
        start, end = (datetime.now(UTC) + timedelta(days) for days in (-1, 1))
        builder = x509.CertificateBuilder(issuer, subject, owner.public_key(), 1, start, end)
        signed = builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())
        return signed.public_bytes(PEM)

    Path("conf").mkdir()
    Path("conf/ca.pem").write_bytes(certificate("CA", ca_key, x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path("server.pem").write_bytes(certificate("server", key, names) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    return context


@pytest.mark.parametrize(("address", "status"), [("127.0.0.1", 200), ("127.0.0.2", 0)])
async def test_a_hosts_own_authority_is_trusted_for_it_alone(monkeypatch, address, status):
    def as_strict_as_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_strict_as_python_3_13)
    context = home_made_server(address)
    async with Site({"/": "a"}, context) as ours, Site({"/": "b"}, context) as other:
        Path("conf/recrawl.toml").write_text(f'[hosts."{ours.host}"]\nca_file = "ca.pem"\n')
        async with HttpTransport(load_settings({}, "conf/recrawl.toml")) as transport:
            replies = [await transport.send(Request(s.url(), None, True)) for s in (ours, other)]
    assert [reply.status for reply in replies] == [status, 0]
    assert "bad TLS certificate" in replies[1].detail


@pytest.mark.parametrize(("name", "cause"), [("none.pem", "cannot be opened"), ("a.txt", "PEM")])
def test_a_file_that_cannot_serve_is_refused(name, cause):
    Path("a.txt").write_text("not a certificate")
    with pytest.raises(InputError, match=f"a.test.ca_file: {name} .*{cause}"):
        HttpTransport(load_settings({"hosts": {"a.test": {"ca_file": name}}}))
