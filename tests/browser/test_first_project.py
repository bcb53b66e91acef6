"""From the first-admin link to a downloaded release through pages alone, on `misstep up` and its workers."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.axe import serious_violations
from tests.programs import site

PASSWORD = "plum-lantern-47"
SOLUTIONS = [
    {"id": "right", "problem": "What is $2 + 2$?", "steps": ["Add them.", "So it is $4$."]},
    {"id": "wrong", "problem": "What is $3 + 3$?", "steps": ["Add them.", "So it is $7$."]},
]


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def go(tab, section):
    tab.get_by_role("navigation", name="Project").get_by_role("link", name=section).click()


def take_next_action(tab, name):
    go(tab, "Overview")
    tab.locator("#next").get_by_role("link", name=name).click()


def label_next(tab):
    case = tab.locator("#case[data-ready]")
    held = case.get_attribute("data-assignment")
    tab.keyboard.type("1xThe sum is 6." if "7" in case.locator(".step").last.text_content() else "c")
    tab.keyboard.press("Enter")
    expect(tab.locator(f'#case[data-assignment="{held}"]')).to_have_count(0)


@pytest.mark.timeout(600)
@pytest.mark.django_db(transaction=True)
def test_an_admin_goes_from_the_first_link_to_a_release_without_a_terminal(open_tab, tmp_path):
    errors = []

    def join(link, name):
        tab = open_tab(link)
        tab.on("console", lambda line: line.type == "error" and errors.append((tab.url, line.text)))
        for field, value in {"username": name, "password1": PASSWORD, "password2": PASSWORD}.items():
            tab.fill(f"[name={field}]", value)
        press(tab, "Create my account")
        return tab

    with site() as (program, _):
        admin = join(program.stdout.readline().split()[-1], "ada")
        admin.get_by_label("Name", exact=True).fill("Small sums")
        press(admin, "Create project")

        take_next_action(admin, "Import a file")
        (upload := tmp_path / "sums.json").write_text(json.dumps(SOLUTIONS))
        admin.set_input_files("[type=file]", upload)
        press(admin, "Upload and preview")
        admin.select_option("[name=split]", "bench")
        press(admin, "Import")
        expect(admin.locator("#job[data-state=succeeded]")).to_be_visible(timeout=120_000)

        experts = []
        for name in ("ann", "bob", "cy"):
            take_next_action(admin, "Invite experts")
            press(admin, "Create link")
            experts.append(join(admin.text_content("#link"), name))
            expect(experts[-1].locator("#empty")).to_be_visible()

        go(admin, "Overview")
        admin.get_by_role("link", name="Label the benchmark").click()
        admin.fill("[name=budget]", "2")
        expect(admin.locator("#estimate")).to_contain_text("6 answers")
        press(admin, "Launch")
        expect(admin.locator("#round[data-state=annotating]")).to_be_visible(timeout=120_000)
        for expert in experts:
            expert.reload()
            for _ in SOLUTIONS:
                label_next(expert)
        expect(admin.locator("#round[data-state=done]")).to_be_visible()

        go(admin, "Overview")
        assert serious_violations(admin) == []
        admin.get_by_role("link", name="Publish a release").click()
        admin.fill("[name=name]", "v1")
        press(admin, "Publish release")
        admin.get_by_role("link", name="Open the release").click(timeout=120_000)
        with admin.expect_download() as download:
            press(admin, ".jsonl")
        rows = map(json.loads, download.value.path().read_text().splitlines())
        assert {row["id"]: row["label"] for row in rows} == {"right": -1, "wrong": 1}

        go(admin, "Settings")
        admin.get_by_role("link", name="Audit log").click()
        for action in ("Created the project", "Imported a file", "Launched a round", "Made a release"):
            expect(admin.get_by_role("cell", name=action).first).to_be_visible()
        for tab in (admin, *experts):
            tab.close()
    assert errors == []
