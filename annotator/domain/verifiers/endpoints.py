"""Whether a model's servers are up, asked without spending a token."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import httpx

from annotator.models.verifiers import LanguageModel

TIMEOUT_SECONDS = 3


def find_unreachable(model: LanguageModel) -> list[str]:
    """What is wrong with each endpoint that is down. No message holds the key or a server's own words."""
    with ThreadPoolExecutor() as threads:
        return list(filter(None, threads.map(partial(_ask, key=model.api_key), model.endpoints)))


def _ask(endpoint: str, key: str) -> str:
    headers = {"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
    try:
        with _client().stream("GET", f"{endpoint}/models", headers=headers) as reply:  # type: ignore[arg-type]
            status = reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"{endpoint} could not be reached ({type(error).__name__})."
    if status in (401, 403):
        return f"{endpoint} refused the key."
    # A server that does not list its models may still generate.
    return f"{endpoint} answered {status}." if status >= 500 else ""


@cache
def _client() -> httpx.Client:
    """Reading the certificates takes longer than the request."""
    return httpx.Client(timeout=TIMEOUT_SECONDS)
