"""A registered model whose endpoint follows a script that the test sets."""

from contextlib import contextmanager

from annotator.domain.verifiers.verifiers import register_model
from tests.scripted import mock_server


@contextmanager
def scripted_model(project, script, name="writer"):
    """Yields the server. Its registered row is `.row`, and its `.script` may be replaced."""
    with mock_server(script) as server:
        server.row = register_model(project, name, server.name, [server.url])
        yield server
