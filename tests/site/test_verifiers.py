import pytest
from django.core.management import call_command

from learning.prompts import load_template
from tests.scripted import mock_server

API = "/api/v1/projects/algebra"
HUB = {"name": "v1", "model": "Qwen/Qwen3-8B"}


def current(project):
    project.refresh_from_db()
    return project.current_verifier.name


def test_only_a_site_admin_names_a_model_and_an_admin_may_ask_it_another_way(project, cast, rest):
    assert rest(cast.admin).post(f"{API}/verifiers/", HUB, format="json").status_code == 403
    assert rest(cast.admin).post(f"{API}/models/", HUB, format="json").status_code == 403
    first = rest(cast.root).post(f"{API}/verifiers/", HUB, format="json").json()
    edited = {"name": "v2", "model": "v1", "prompt": "Judge {{steps}}"}
    moved = edited | {"endpoint": "http://gpu.invalid/v1"}
    assert rest(cast.admin).post(f"{API}/verifiers/", moved, format="json").status_code == 403
    second = rest(cast.admin).post(f"{API}/verifiers/", edited, format="json").json()

    assert (first["current"], first["prompt"]) == (True, load_template("opv"))
    assert (second["current"], second["model"]) == (False, first["model"])
    assert rest(cast.ann).get(f"{API}/verifiers/").status_code == 403


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"model": "/no/such/folder"}, "model"),
        ({"model": "x" * 5000}, "model"),
        ({"endpoint": "gpu.invalid:8000"}, "endpoint"),
        ({"endpoint": "http://me:key@gpu.invalid/v1"}, "endpoint"),
        ({"api_key": "unused"}, "api_key"),
        ({"prompt": "Only {{problem}}"}, "prompt"),
        ({"sampling": {"temperature": -1}}, "sampling"),
        ({"sampling": {"top_k": 5}}, "sampling"),
    ],
)
def test_a_bad_registration_names_its_field_and_leaves_nothing(project, cast, rest, fields, field):
    refused = rest(cast.root).post(f"{API}/verifiers/", HUB | fields, format="json")

    assert (refused.status_code, list(refused.json())) == (400, [field])
    assert not project.language_models.exists()


def test_rolling_back_walks_the_promotions_and_a_repeat_goes_no_further(project, cast, rest):
    client = rest(cast.root)
    for name in ("v1", "v2", "v3"):
        client.post(f"{API}/verifiers/", HUB | {"name": name}, format="json")
        client.post(f"{API}/verifiers/{name}/promote/")

    assert client.post(f"{API}/verifiers/v3/rollback/").json()["name"] == current(project) == "v2"
    assert client.post(f"{API}/verifiers/v3/rollback/").status_code == 409
    assert client.post(f"{API}/verifiers/v2/rollback/").json()["name"] == "v1"
    assert client.post(f"{API}/verifiers/v1/rollback/").status_code == 409


def test_the_pages_register_test_promote_and_roll_back_and_never_show_the_key(project, cast, pages, rest):
    client = pages(cast.root)
    asking = {"kind": "opv", "temperature": 0.5, "top_p": 1, "max_tokens": 99}
    with mock_server(str, key="SECRET-KEY") as server:
        served = {"name": "v1", "model": server.name, "endpoints": server.url, "api_key": "SECRET-KEY"}
        seen = [client.post("/p/algebra/new-verifier/", served | asking | {"prompt": "No steps"})]
        seen.append(client.post("/p/algebra/new-verifier/", served | asking, follow=True))
        seen.append(client.post("/p/algebra/models/v1/connection/", follow=True))
    assert "must hold" in seen[0].text and "cannot be trained" in seen[1].text and "answers" in seen[2].text
    assert rest(cast.admin).get(f"{API}/models/v1/connection/").json()["faults"]

    client = pages(cast.admin)
    seen.append(client.get("/p/algebra/new-verifier/?like=v1"))
    client.post("/p/algebra/new-verifier/", {"name": "v2", "model": "v1"} | asking)
    assert "Roll back to v1" in client.post("/p/algebra/verifiers/v2/promote/", follow=True).text
    client.post("/p/algebra/verifiers/v2/rollback/")
    assert current(project) == "v1"
    seen.append(client.post("/p/algebra/training/", {"verifier": "v1"}))
    assert "cannot be trained" in seen[-1].text
    seen += [rest(cast.root).get(f"{API}/{route}/") for route in ("models", "verifiers")]
    assert not any("SECRET-KEY" in response.text for response in seen)


def test_the_command_registers_lists_promotes_and_rolls_back(project):
    def command(text):
        return call_command("verifier", *text.split(), "--project", "algebra")

    command("add-model big --model Qwen/Qwen3-32B")
    command("add v1 --model Qwen/Qwen3-8B --max-tokens 99")
    command("add v2 --model big")
    command("promote v2")
    assert "* v2" in command("list")
    command("rollback v2")
    assert current(project) == "v1" and project.current_verifier.sampling["max_tokens"] == 99
