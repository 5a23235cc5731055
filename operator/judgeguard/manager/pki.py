"""The webhook's certificate authority and serving certificate, as the data of one Secret."""

from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Pems = dict[str, bytes]
KeyPair = tuple[x509.Certificate, ec.EllipticCurvePrivateKey]

AUTHORITY_LIFETIMES = 40
CLOCK_SKEW = timedelta(minutes=5)


def renew(pems: Pems, *, host: str, lifetime: timedelta, now: datetime) -> Pems:
    """Replaces what is missing, broken or two thirds through its life.

    A new authority joins the bundle beside the old one, whose last act is to sign a fresh serving certificate. By the
    time that the new one signs anything, every client trusts it.
    """
    trusted = [certificate for certificate in certificates_in(pems, "ca") if certificate.not_valid_after_utc > now]
    authority, serving = _pair(pems, "ca"), _pair(pems, "tls")
    valid = serving is not None and serves(serving[0], host, trusted, now)
    if authority is None or _due(authority[0], now):
        successor = _issue("Judgeguard authority", None, lifetime * AUTHORITY_LIFETIMES, now)
        pems = pems | _encode("ca", [successor[0], *trusted], successor[1])
        if authority and authority[0] in trusted:
            certificate, key = _issue(host, authority, lifetime, now)
            return pems | _encode("tls", [certificate], key)
        if valid:
            return pems
        authority = successor
    if serving is None or not valid or _due(serving[0], now):
        certificate, key = _issue(host, authority, lifetime, now)
        pems = pems | _encode("tls", [certificate], key)
    return pems


def certificates_in(pems: Pems, name: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pems.get(f"{name}.crt", b""))
    except ValueError:
        return []


def _pair(pems: Pems, name: str) -> KeyPair | None:
    try:
        certificate, key = certificates_in(pems, name)[0], serialization.load_pem_private_key(pems[f"{name}.key"], None)
    except (LookupError, ValueError, TypeError):
        return None
    matching = isinstance(key, ec.EllipticCurvePrivateKey) and key.public_key() == certificate.public_key()
    return (certificate, key) if matching and isinstance(key, ec.EllipticCurvePrivateKey) else None


def _due(certificate: x509.Certificate, now: datetime) -> bool:
    start, end = certificate.not_valid_before_utc + CLOCK_SKEW, certificate.not_valid_after_utc
    return now >= start + (end - start) * 2 / 3


def serves(certificate: x509.Certificate, host: str, trusted: list[x509.Certificate], now: datetime) -> bool:
    alternative = [extension.value for extension in certificate.extensions]
    named = x509.SubjectAlternativeName([x509.DNSName(host)]) in alternative
    return named and certificate.not_valid_after_utc > now and any(_signed(certificate, by) for by in trusted)


def with_intermediates(
    trusted: list[x509.Certificate], chain: list[x509.Certificate], now: datetime
) -> list[x509.Certificate]:
    """Adds those that lead to a trusted authority, of a chain that starts with the serving certificate."""
    trusted = list(trusted)
    for certificate in reversed(chain[1:]):
        if certificate.not_valid_after_utc > now and any(_signed(certificate, by) for by in trusted):
            trusted.append(certificate)
    return trusted


def _signed(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _issue(name: str, authority: KeyPair | None, lifetime: timedelta, now: datetime) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    signer = authority[1] if authority else key
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name[:64])])
    signs = authority is None
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(authority[0].subject if authority else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=signs, path_length=None), critical=True)
        .add_extension(x509.KeyUsage(True, False, False, False, False, signs, signs, False, False), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if authority:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    return builder.sign(signer, hashes.SHA256()), key


def _encode(name: str, certificates: list[x509.Certificate], key: ec.EllipticCurvePrivateKey) -> Pems:
    pem = serialization.Encoding.PEM
    return {
        f"{name}.crt": b"".join(certificate.public_bytes(pem) for certificate in certificates),
        f"{name}.key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    }
