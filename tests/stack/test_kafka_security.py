import subprocess

import pytest

from deploy.stack.processes import temporary
from deploy.stack.programs import programs
from screenline.broker.client import Broker
from screenline.errors import Unavailable
from tests.stack.system import once_available, settings_of


def test_kafka_is_reached_with_tls_and_a_password_and_with_nothing_less(tmp_path):
    key, certificate, both = (tmp_path / name for name in ("key.pem", "certificate.pem", "both.pem"))
    request = "req -x509 -newkey rsa:2048 -noenc -subj /CN=kafka -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [programs("java") / "openssl", *request.split(), "-keyout", key, "-out", certificate], check=True
    )
    both.write_text(key.read_text() + certificate.read_text())
    tls = {
        "listener.security.protocol.map": "CLIENTS:SASL_SSL,CONTROLLER:SASL_PLAINTEXT",
        "listener.name.clients.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
    }
    right = {"kafka_security": "SASL_SSL", "kafka_ca_file": certificate, "kafka_certificate_file": both}
    with temporary() as stack:
        stack.start("kafka", **tls)
        broker = Broker(settings_of(stack, **right))
        once_available(lambda: broker.send("results.any", 0, "key", b"value") is None)
        assert once_available(broker.lag)["screenline-results", "results.any"] >= 1
        broker.close()
        for wrong in ({"kafka_password": "wrong"}, {"kafka_ca_file": None}, {"kafka_certificate_file": None}):
            with pytest.raises(Unavailable):
                Broker(settings_of(stack, **right | wrong)).check()
