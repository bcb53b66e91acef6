"""What the tests of the admin's pages share."""

import json
import random
import re
from html import unescape

from annotator.domain.verifiers import verifiers
from tests.factories import number_of
from tests.scripted import boxed

PAGES = "/p/algebra/"


def wavering(prompt, seed):
    """Sure that a solution is correct, except that on every fourth it guesses at an error."""
    return boxed(random.Random(seed).randrange(4) if number_of(prompt) % 4 == 0 else -1)


def register(project, url, name="base", **more):
    return verifiers.register_verifier(
        verifiers.register_model(project, name, "scripted", [url]), name, **more
    )


def charts_on(page):
    return {
        chart["title"]: chart
        for chart in map(json.loads, map(unescape, re.findall(r'data-chart="(.*?)"', page.text)))
    }
