"""Certificates as cert-manager's issuers write them."""

import base64
from datetime import timedelta
from types import SimpleNamespace

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from judgeguard import clock
from judgeguard.doctor import webhooks
from judgeguard.manager import pki
from tests.judge.test_http import issue


def result(bundle, *chain):
    def encoded(pem):
        return base64.b64encode(pem.encode()).decode()

    secrets = {"judgeguard-issued-tls": {"data": {"tls.crt": encoded("".join(chain))}}}
    cluster = SimpleNamespace(get=lambda kind, namespace, name: secrets.get(name))
    [diagnosis] = webhooks._certificate(cluster, {"inject": {"caBundle": encoded(bundle)}}, "system", "judgeguard")
    return diagnosis.result


def test_a_certificate_is_trusted_through_the_intermediates_that_are_served_with_it():
    root = issue("root")
    middle, key, _ = issue("intermediate", root)
    authority = x509.load_pem_x509_certificate(middle.encode()), key
    leaf = pki._issue("judgeguard.system.svc", authority, timedelta(1), clock.now())[0]
    pem = leaf.public_bytes(Encoding.PEM).decode()
    assert [result(root[0], pem, middle), result(middle, pem, middle), result(middle, pem)] == ["ok"] * 3
    assert [result(root[0], pem), result(issue("other")[0], pem, middle, root[0])] == ["problem"] * 2
