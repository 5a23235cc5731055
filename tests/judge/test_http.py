import asyncio
import datetime
import ipaddress
import os
import ssl
import sys

import pytest
from aiohttp import ClientConnectorCertificateError, web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from judgeguard.api.errors import InputError
from judgeguard.judge.http import EXTRA_CA, new_session, proxy_for, trusting_only
from judgeguard.judge.http import trusted as trusted_roots

PROXIES = {"https": "proxy.example:3128", "no": ".svc, internal.example,10.0.0.0/8"}
FETCH = """
import asyncio, sys
from judgeguard.judge.http import new_session
async def main():
    async with new_session() as session, session.get(sys.argv[1]) as response:
        print(await response.text())
asyncio.run(main())
"""


@pytest.mark.parametrize(
    "url",
    [
        "https://judge.models.svc",
        "https://internal.example:8443",
        "https://10.1.2.3",
        "https://127.0.0.1",
        "https://[::1]",
        "https://localhost",
        "http://api.example",
    ],
)
def test_what_is_not_proxied(url):
    assert proxy_for(URL(url), PROXIES) is None


def test_other_hosts_are_proxied():
    assert proxy_for(URL("https://api.example"), PROXIES) == URL("http://proxy.example:3128")


async def test_the_session_goes_through_the_proxy_with_its_password(monkeypatch):
    async def proxy(request):
        return web.json_response([request.host, request.headers.get("Proxy-Authorization")])

    async with RawTestServer(proxy) as server:
        monkeypatch.setenv("http_proxy", f"http://user:pw@127.0.0.1:{server.port}")
        monkeypatch.setenv("no_proxy", "other.invalid")
        async with new_session() as session, session.get("http://judge.invalid/v1") as response:
            assert await response.json() == ["judge.invalid", "Basic dXNlcjpwdw=="]


def self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=judge")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName(
        [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("judge.invalid")]
    )
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


@pytest.mark.parametrize(("trusted", "expected"), [(True, b"hello"), (False, b"CERTIFICATE_VERIFY_FAILED")])
async def test_a_private_authority_is_trusted_through_ssl_cert_file(tmp_path, trusted, expected):
    async def hello(_):
        return web.Response(text="hello")

    server = RawTestServer(hello)
    await server.start_server(ssl=self_signed(tmp_path / "judge.pem"))
    environment = os.environ | ({"SSL_CERT_FILE": str(tmp_path / "judge.pem")} if trusted else {})
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    url = str(server.make_url("/"))
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", FETCH, url, env=environment, **pipes)
    output, _ = await process.communicate()
    await server.close()
    assert expected in output


def test_extra_authorities_add_to_the_systems(tmp_path, monkeypatch):
    for name in ("system", "extra"):
        self_signed(tmp_path / name)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system"))
    monkeypatch.setenv(EXTRA_CA, "# Főtanúsítvány\n" + (tmp_path / "extra").read_text())
    assert trusted_roots().cert_store_stats()["x509"] == 2


@pytest.mark.parametrize("text", ["/etc/ssl/ca.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"])
def test_extra_authorities_that_are_not_pem_are_named(monkeypatch, text):
    monkeypatch.setenv(EXTRA_CA, text)
    with pytest.raises(InputError, match=EXTRA_CA):
        trusted_roots()


async def test_https_goes_through_the_proxys_tunnel(tmp_path, monkeypatch):
    asked = []

    async def hello(_):
        return web.Response(text="hello")

    async def copy(reader, writer):
        while chunk := await reader.read(65536):
            writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).splitlines()[0])
        from_judge, to_judge = await asyncio.open_connection("127.0.0.1", judge.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, to_judge), copy(from_judge, writer), return_exceptions=True)

    judge = RawTestServer(hello)
    await judge.start_server(ssl=self_signed(tmp_path / "judge.pem"))
    async with judge, await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv(EXTRA_CA, (tmp_path / "judge.pem").read_text())
        async with new_session() as session, session.get("https://judge.invalid/v1") as response:
            assert await response.text() == "hello"
    assert asked == [b"CONNECT judge.invalid:443 HTTP/1.1"]


def issue(name, issuer=None, *, authority=True):
    """A certificate for 127.0.0.1, as PEM, with its key and name."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    _, signer, issuer_name = issuer or (None, key, subject)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(issuer_name, subject, key.public_key(), 1, now - day, now + day)
    signs = {"digital_signature": True, "key_cert_sign": authority, "crl_sign": authority}
    unused = "content_commitment key_encipherment data_encipherment key_agreement encipher_only decipher_only"
    for extension, critical in (
        (x509.BasicConstraints(authority, None), True),
        (x509.KeyUsage(**signs, **dict.fromkeys(unused.split(), False)), True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
        (x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False),
    ):
        builder = builder.add_extension(extension, critical)
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode(), key, subject


@pytest.mark.parametrize("way", ["operator", EXTRA_CA, "SSL_CERT_FILE"])
async def test_an_intermediate_is_trusted_without_its_root_and_its_sibling_is_not(tmp_path, monkeypatch, way):
    root = issue("root")
    intermediate, sibling = issue("intermediate", root), issue("sibling", root)
    leaf, key, _ = issue("server", intermediate, authority=False)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server").write_text(leaf + intermediate[0] + private.decode())
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(tmp_path / "server")

    async def hello(_):
        return web.Response(text="hello")

    async def fetch(pem, file):
        file.write_text(pem)
        if way != "operator":
            monkeypatch.setenv(way, pem if way == EXTRA_CA else str(file))
        options = {"ssl": trusting_only(pem)} if way == "operator" else {}
        async with new_session() as session, session.get(server.make_url("/"), **options) as response:
            return await response.text()

    server = RawTestServer(hello)
    await server.start_server(ssl=served)
    async with server:
        assert await fetch(intermediate[0], tmp_path / "a") == "hello"
        with pytest.raises(ClientConnectorCertificateError):
            await fetch(sibling[0], tmp_path / "b")
