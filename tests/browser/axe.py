from pathlib import Path

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"


def serious_violations(tab):
    """What axe-core finds serious or critical on the page as it stands, in light and in dark."""
    tab.evaluate(AXE.read_text() + "; 0")
    found = []
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        for rule in tab.evaluate("axe.run({resultTypes: ['violations']})")["violations"]:
            if rule["impact"] in ("serious", "critical"):
                found += [(scheme, rule["id"], node["html"][:120]) for node in rule["nodes"]]
    return found
