import zipfile

from playwright.sync_api import expect

from tests.learning.files import as_table


def test_an_odd_file_is_mapped_imported_and_released_through_the_pages(
    live_server, cast, open_tab, run_jobs, tmp_path
):
    (path := tmp_path / "odd.csv").write_text(
        as_table([{"task": "Add 2 and 2.", "lines": "Add.\nIt is 5.", "at": 2}])
    )
    tab = open_tab(f"{live_server.url}/p/algebra/imports/", cast.admin)
    tab.set_input_files("[name=file]", path)
    tab.get_by_role("button", name="Upload and preview").click()
    for field, value, shown in [
        ("problem", "column:task", "Problem alone"),
        ("steps", "column:lines", "No label"),
        ("label", "column:at", "may count from 1"),
        ("first_step", "1", "First wrong step"),
    ]:
        tab.select_option(f"[name=map-{field}]", value)
        expect(tab.locator("#preview")).to_contain_text(shown)
    tab.select_option("[name=split]", "bench")
    tab.get_by_role("button", name="Import", exact=True).click()
    tab.wait_for_url("**/jobs/*/")
    run_jobs()
    tab.get_by_role("link", name="Browse the pool").click()
    expect(tab.locator("tbody")).to_contain_text("Step 1")

    tab.goto(f"{live_server.url}/p/algebra/releases/")
    tab.fill("#id_name", "v1")
    tab.check("#id_include_imported")
    tab.get_by_role("button", name="Publish release").click()
    tab.wait_for_url("**/jobs/*/")
    run_jobs()
    tab.get_by_role("link", name="Open the release").click()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download the Hub folder").click()
    assert b'"label":1' in zipfile.ZipFile(download.value.path()).read("algebra-v1/bench.jsonl")

    tab.goto(f"{live_server.url}/api/docs/")
    expect(tab.get_by_text("/api/v1/projects/{slug}/assignments/").first).to_be_visible()
