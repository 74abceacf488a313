"""The certificate authorities that outbound TLS trusts."""

import os
import ssl

import certifi


def trusting_context() -> ssl.SSLContext:
    """The public ones and the system's. Those that the environment names are added to them."""
    context = ssl.create_default_context()  # reads SSL_CERT_FILE and SSL_CERT_DIR
    system = ssl.get_default_verify_paths().openssl_cafile
    for path in (certifi.where(), system, os.environ.get("REQUESTS_CA_BUNDLE", "")):
        if os.path.isfile(path):
            context.load_verify_locations(path)
        elif os.path.isdir(path):
            context.load_verify_locations(capath=path)
    return context
