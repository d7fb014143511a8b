"""Prints each change in how the API server's port responds to a TLS connection."""

import json
import os
import socket
import ssl
import time
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit


def load_configuration() -> tuple[int, str]:
    """Returns the API server's port on loopback, and its CA certificate in PEM."""
    if "KUBECONFIG" in os.environ:
        cluster = json.loads(Path(os.environ["KUBECONFIG"]).read_text())["clusters"][0]["cluster"]
        certificate = b64decode(cluster["certificate-authority-data"]).decode()
        return urlsplit(cluster["server"]).port, certificate
    certificate = Path("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt").read_text()
    return int(os.environ["KUBERNETES_SERVICE_PORT"]), certificate


def probe_port(port: int, context: ssl.SSLContext) -> str:
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            context.wrap_socket(connection, server_hostname="127.0.0.1").close()
    except ConnectionRefusedError:
        return "refused"
    except OSError:
        return "closed"
    return "accepted"


def main() -> None:
    port, certificate = load_configuration()
    context = ssl.create_default_context(cadata=certificate)
    previous_result = None
    while True:
        result = probe_port(port, context)
        if result != previous_result:
            print(result)
        previous_result = result
        time.sleep(0.1)


main()
