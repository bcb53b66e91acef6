"""Timing every kind of page that links lead to, and every REST list."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape

import httpx

from benchmarks.site.misstep import PASSWORD, Misstep
from benchmarks.site.workload import timed

LINK = re.compile(r'(?:<a [^>]*?href|hx-get)="([^"#]+)"')
ESTIMATE = "rounds/launch/estimate/?budget=1000&purpose=train&strategy=uncertainty"
# No link leads to these: a form sends them.
TYPED = ["pool/?q=Problem+7777.", "pool/?q=no+such+text", ESTIMATE, f"{ESTIMATE}&whole_pool=on"]


@contextmanager
def signed_in(site: Misstep, username: str) -> Iterator[httpx.Client]:
    with httpx.Client(base_url=site.url, timeout=120, follow_redirects=True) as browser:
        token = browser.get("/sign-in/").cookies["csrftoken"]
        browser.post(
            "/sign-in/", data={"username": username, "password": PASSWORD, "csrfmiddlewaretoken": token}
        )
        yield browser


def time_pages(site: Misstep, username: str) -> dict[str, float]:
    """Milliseconds for each, as the slowest of three visits, so that no cache hides the first."""
    times: dict[str, float] = {}
    with signed_in(site, username) as browser:
        home = f"/p/{site.slug}/"
        waiting = [home, *(home + typed for typed in TYPED if username == "expert0")]
        for address in waiting:
            # Rounds differ too much to stand for each other.
            kind = re.sub(r"(?<!rounds/)(?<!\d)\d+", "N", address)
            if kind in times or re.search(r"\.\w+($|\?)", address):
                continue
            visits = [browser.get(address).raise_for_status() for _ in range(3)]
            times[kind] = max(1000 * visit.elapsed.total_seconds() for visit in visits)
            found = (
                visits[0].url.join(unescape(link)).raw_path.decode() for link in LINK.findall(visits[0].text)
            )
            waiting += [link for link in found if link.startswith(home)]
    return times


def time_routes(site: Misstep) -> dict[str, float]:
    """The same for each GET route that needs only a project."""
    described = site.admin.json("GET", "/api/v1/schema/")["paths"]
    routes = [path.replace("{slug}", site.slug) for path, methods in described.items() if "get" in methods]
    return {
        route: max(1000 * timed(site.admin.send, "GET", route) for _ in range(3))
        for route in routes
        if route.startswith(site.path) and "{" not in route
    }
