"""A visitor's cases and notes outlive a reload, a drop, a restart and their own other tabs."""

import shutil
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect

import vlmcd
from tests.browser.conftest import (
    SHORT,
    ask,
    box,
    bring,
    download,
    downloaded_case,
    finished,
    open_tab,
    press,
    settled,
    shorten,
    unfold,
    upload,
)
from tests.saved import ASK_FILE, CAPTION_FILE
from tests.serving import free_port

pytestmark = pytest.mark.browser

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
  access_log off; client_max_body_size 100m;
  client_body_temp_path {folder}/a; proxy_temp_path {folder}/b; fastcgi_temp_path {folder}/c;
  uwsgi_temp_path {folder}/d; scgi_temp_path {folder}/e;
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass {url}; proxy_http_version 1.1; proxy_buffering off;
      proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }}
  }}
}}
"""


def titles(page):
    return open_tab(page, "Cases").locator(".vl-entries b").all_text_contents()


def saved(page, area):
    press(area, "Save case")
    return settled(page)


def test_a_result_cases_and_notes_outlive_a_drop_a_reload_and_a_restart(visit, space, photo):
    page = shorten(visit(space.url))
    tab = page.locator("#ask")
    box(tab, "Title").fill("First")
    saved(page, tab)
    expect(page.get_by_text("30 days after your last visit")).to_be_visible()
    upload(page, "ask", photo)
    ask(page, "What is mine?")
    finished(page, "ask")
    box(tab, "Title").fill("Second")
    box(tab, "Notes").fill("Typed last")

    page.context.set_offline(True)
    press(tab, "Pin")
    expect(page.locator(".vl-messages").get_by_text("No connection")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("Pinned.")).to_be_visible()
    settled(page).reload()
    expect(box(tab, "Notes")).to_have_value("Typed last")
    finished(page, "ask")

    space.restart()
    assert titles(saved(page, tab)) == ["Second", "First"]
    page.reload()
    page.locator(".vl-entries button").first.click()
    case = downloaded_case(page, page.locator("#cases"))
    assert (case.question, case.notes) == ("What is mine?", "Typed last")
    assert case.image == vlmcd.images.load_image(photo)
    expect(open_tab(page, "Ask").locator("#ask-picture img")).to_have_js_property("naturalWidth", 96)
    assert titles(visit(beside=page)) == ["Second", "First"]
    assert titles(visit(space.url)) == []

    page.wait_for_function("Object.keys(JSON.parse(localStorage['vlmcd.copies']).versions).length === 2")
    shutil.rmtree(space.folder / "data")  # as a Space does
    page.reload()
    expect(open_tab(page, "Cases").locator(".vl-entries b")).to_have_text(["Second", "First"])


def test_a_case_keeps_its_notes_in_a_download_and_in_ask_and_gets_no_twin(visit, space):
    page = visit(space.url)
    tab = page.locator("#ask")
    for label, text in {"Title": "Eyes", "Tags": "week 3", "Notes": "Fixed by noise"}.items():
        box(tab, label).fill(text)
    path = download(saved(page, tab), tab, "Case file").path()
    case = vlmcd.open_case(path)
    assert (case.title, case.tags, case.notes) == ("Eyes", ("week 3",), "Fixed by noise")

    cases = bring(page, path, path)
    press(cases, "Open in Ask")
    expect(tab.get_by_text("An earlier run")).to_be_visible()
    expect(box(tab, "Notes")).to_have_value("Fixed by noise")
    box(tab, "Title").fill("Open eyes")
    assert titles(saved(page, tab)) == ["Open eyes"]


def test_two_tabs_keep_each_others_notes_and_no_edit_goes_to_another_case(visit, space):
    page = visit(space.url)
    cases = bring(page, CAPTION_FILE, ASK_FILE)
    other = visit(beside=page)
    theirs = open_tab(other, "Cases")
    theirs.locator(".vl-entries button").first.click()
    for tab in cases, theirs:
        unfold(tab, "Edit the title")
    box(cases, "Notes").fill("From one tab")
    settled(page)
    box(theirs, "Notes").fill("From the other")
    box(theirs, "Title").fill("Renamed")
    expect(box(theirs, "Notes")).to_have_value("From one tab\n\nFrom the other")
    case = downloaded_case(settled(other), theirs)
    assert (case.title, case.notes) == ("Renamed", "From one tab\n\nFrom the other")

    box(theirs, "Tags").fill("half-way")
    theirs.locator(".vl-entries button").last.click()
    expect(theirs.get_by_role("button", name="Open in Caption")).to_be_visible()
    expect(box(theirs, "Tags")).not_to_have_value("half-way")
    expect(theirs.locator(".vl-entries li", has_text="half-way")).to_contain_text("Renamed")


def test_two_students_cases_of_one_example_stay_apart(visit, space, tmp_path):
    paths = []
    for name in "Ada", "Ben":
        page = visit(space.url)
        tab = page.locator("#ask")
        for label, text in {
            "Title": f"{name}'s title",
            "Your name": name,
            "Notes": f"{name}'s notes",
        }.items():
            box(tab, label).fill(text)
        paths.append(tmp_path / f"{name}.zip")
        download(settled(page), tab, "Case file").save_as(paths[-1])

    cases = bring(page, *paths)
    expect(page.get_by_text("Added Ada.zip separately")).to_contain_text("Skipped Ben.zip")
    unfold(cases, "Edit the title")
    box(cases, "Title").fill("Renamed")
    box(cases, "True answer").fill("no")
    bring(settled(page), paths[1])  # an older copy of the renamed case
    expect(page.get_by_text("Added Ben.zip separately")).to_be_visible()
    again = visit(beside=page)
    box(again.locator("#ask"), "Title").fill("The example again")
    assert sorted(titles(again)) == ["Ada's title", "Ben's title", "Renamed", "The example again"]
    again.get_by_role("button", name="Renamed").click()
    case = downloaded_case(settled(again), again.locator("#cases"))
    assert (case.author, case.notes, case.truth) == ("Ben", "Ben's notes", "no")


def test_notes_are_saved_as_they_are_typed_even_if_the_tab_is_closed(visit, space):
    page = visit(space.url)
    other = visit(beside=page)
    notes = box(page.locator("#ask"), "Notes")
    notes.press_sequentially("Half a ")
    expect(page.locator("#ask .vl-saving")).to_contain_text("Saved in Cases")
    settled(page)
    notes.press_sequentially("thought")
    page.close(run_before_unload=True)
    cases = open_tab(other, "Cases")
    cases.locator(".vl-entries button").click()
    expect(cases.locator(".vl-annotations p")).to_have_text("Half a thought")


@pytest.fixture
def proxy(space, tmp_path):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    port, config = free_port(), tmp_path / "nginx.conf"
    config.write_text(NGINX.format(folder=tmp_path, port=port, url=space.url))
    with subprocess.Popen([nginx, "-e", "stderr", "-c", config]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://localhost:{port}"
        finally:
            process.terminate()


def test_behind_a_reverse_proxy_a_case_is_saved_reloaded_and_downloaded(visit, proxy, tiny, photo):
    page = shorten(visit(proxy))
    upload(page, "ask", photo)
    ask(page, "Through a proxy?")
    finished(page, "ask")
    saved(page, page.locator("#ask")).reload()
    assert titles(settled(page)) == ["Through a proxy?"]
    page.locator(".vl-entries button").click()
    case = downloaded_case(page, page.locator("#cases"))
    assert case.answer == tiny.ask(photo, "Through a proxy?", style="yes-no", **SHORT).answer
    page.wait_for_function("[...document.querySelectorAll('#cases img')].every((img) => img.naturalWidth)")
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert [url for url in loaded if not url.startswith(proxy)] == []
