"""The dashboard in Chromium. With DASHBOARD_SCREENSHOTS set to a folder, each test leaves a picture there."""

import os
import re
import shutil

import pytest
from harness.pool import HELD, PATIENCE, RUNNING, USER_A, USER_B
from playwright.sync_api import expect, sync_playwright

from kuntur.classad import quote

pytestmark = [pytest.mark.pool, pytest.mark.root]

MARKUP = """<img src=x onerror="document.title='run'"></td><script>alert(1)</script> {{ 7*7 }} &amp; é"""
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture(scope="module")
def tab(browser, busy):
    tab = browser.new_page(ignore_https_errors=True, viewport={"width": 1200, "height": 760})
    tab.home, tab.faults = f"https://127.0.0.1:{busy.port}/dashboard/", []
    tab.on("pageerror", lambda error: tab.faults.append(str(error)))
    tab.on("console", lambda said: "Content Security" in said.text and tab.faults.append(said.text))
    tab.on("request", lambda request: request.url.startswith(tab.home) or tab.faults.append(request.url))
    tab.link = busy.out("kuntur", "dashboard")
    tab.goto(tab.link)
    expect(tab.locator("#user")).to_have_text(f"{USER_A}@example.org")
    return tab


@pytest.fixture
def page(tab, request):
    """No test may meet a script's error, a breach of the security policy, or a request to anywhere else."""
    yield tab
    if folder := os.environ.get("DASHBOARD_SCREENSHOTS"):
        tab.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
    faults, tab.faults = tab.faults, []
    assert faults == []


def test_the_link_signs_in_one_browser_and_leaves_no_secret_in_the_address(page, browser):
    assert page.url == page.home + "#pool"
    with browser.new_page(ignore_https_errors=True) as second:
        second.goto(page.link)
        expect(second.get_by_role("alert")).to_contain_text("This link has been used")
        expect(second.locator("main .card")).to_have_count(0)


def test_the_pool_page_shows_use_shares_and_machines_and_follows_the_queue(page, busy):
    page.goto(page.home + "#pool")
    expect(page.locator("#legend")).to_contain_text(f"biology.{USER_B}@example.org")
    biology = page.locator(".shares tr", has=page.get_by_text("biology", exact=True))
    expect(biology.locator(".number")).to_have_text(["2", "2", "3"])
    expect(page.locator(".tile.partial")).to_have_count(1)
    held = int(page.locator("#count-held b").inner_text())
    cluster = busy.sleepers("hold = true\nqueue 7")
    expect(page.locator("#count-held b")).to_have_text(str(held + 7))
    busy.run("condor_rm", cluster)
    page.get_by_role("link", name="By group").click()
    page.get_by_role("link", name="Year").click()
    expect(page.get_by_role("img", name="Cores in use by group over the last year")).to_contain_text("6 months ago")
    expect(page.locator("#legend span").first).to_have_text(re.compile("^biology peak"))


def test_markup_in_a_name_a_reason_or_a_search_stays_text(page, busy):
    job = busy.sleepers(f"+JobBatchName = {quote(MARKUP)}\nrequirements = false\nqueue") + ".0"
    busy.run("condor_hold", "-reason", MARKUP, "-subcode", "41", job)
    for route in ("holds", f"job?id={job}", "jobs"):
        page.goto(f"{page.home}#{route}")
        expect(page.locator(f"nav [aria-current=page][href^='#{route[:3]}']")).to_be_visible()
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_role("searchbox").fill(constraint := f"JobBatchName == {quote(MARKUP)}")
    page.keyboard.press("Enter")
    expect(page.locator("#jobs .name")).to_have_text([MARKUP])
    expect(page.get_by_role("searchbox")).to_have_value(constraint)


def test_a_job_is_found_released_held_and_removed_by_keyboard_alone(page, busy):
    cluster = busy.sleepers("hold = true\nrequirements = Memory > 999999\nqueue 3")
    page.goto(page.home + "#holds")
    expect(page.locator("h1")).to_have_text("Holds by cause")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type(f"ClusterId == {cluster}\n")
    expect(page.locator("#jobs .state")).to_have_text(["held"] * 3)
    page.keyboard.type("jjjk")
    busy.run("condor_rm", f"{cluster}.0")
    expect(page.locator("#jobs .state")).to_have_text(["held"] * 2)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(f"Job {cluster}.1")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#why")).to_contain_text("999999")
    page.keyboard.press("Enter")
    expect(page.locator(".title .state")).to_have_text("held")
    assert busy.queued(f"{cluster}.1", "HoldReason") == [f"via the dashboard (by user {USER_A})"]
    for key in ("Tab", "Enter", "Escape", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".title .state")).to_have_text("removed")
    expect(page.get_by_role("status")).to_have_text("1 job removed.")
    assert busy.queued(cluster, "ProcId") == ["2"]


def test_a_question_asked_again_at_once_after_a_cancel_takes_its_own_answer(page, busy):
    job = busy.sleepers("hold = true\nqueue") + ".0"
    page.goto(f"{page.home}#job?id={job}")
    expect(page.locator("h1")).to_contain_text(f"Job {job}")
    # On a busy computer the keys are handled before the first question's close event.
    page.locator("main").get_by_role("button", name="Remove").evaluate("""(button) => {
      const dialog = document.querySelector("#confirm");
      button.click();
      dialog.close();
      button.click();
      return new Promise((resolve) => dialog.addEventListener("close", () => resolve(), { once: true }));
    }""")
    page.locator("#yes").click()
    expect(page.locator(".title .state")).to_have_text("removed")


def test_holds_are_grouped_by_cause_and_one_cause_is_released_for_its_owner_only(page, busy):
    mine, theirs = (busy.sleepers("requirements = false\nqueue 2", user=user) for user in (USER_A, USER_B))
    busy.run("condor_hold", "-subcode", "7", mine)
    busy.run("condor_hold", "-subcode", "7", theirs, user=USER_B)
    page.goto(page.home + "#holds")
    cause = page.locator("#cause-1-7")
    expect(cause.locator("h2")).to_contain_text("4 jobs UserRequest")
    cause.get_by_role("button", name="Release all").click()
    page.locator("#yes").click()
    expect(page.get_by_role("status")).to_have_text("2 jobs released. 2 jobs not yours to release.")
    expect(cause.locator("h2")).to_contain_text("2 jobs")
    assert busy.queued(theirs, "JobStatus") == [HELD, HELD]


def test_a_running_job_shows_its_timeline_its_memory_and_its_output_as_it_grows(page, busy):
    busy.write("talk.sh", f"#!/bin/sh\necho '<b>first</b>'; echo oops >&2\nexec tail -F {busy.work}/more\n")
    busy.write("more", "")
    job = busy.submit("executable = talk.sh\noutput = o\nerror = e\nrequest_memory = 256\nqueue") + ".0"
    page.goto(f"{page.home}#job?id={job}")
    expect(page.locator("#output pre")).to_have_text(["<b>first</b>", "oops"])
    with open(busy.work / "more", "ab") as more:
        more.write(b"second \xff\n")
    expect(page.locator("#output pre").first).to_contain_text("second �")
    expect(page.locator(".timeline span")).to_have_text(["Submitted.", re.compile("^Started on slot")])
    expect(page.locator("#memory")).to_contain_text(re.compile(r"\d MiB used of 256 MiB requested"))


def test_a_dag_is_drawn_with_each_node_in_its_state_even_before_it_is_submitted(page, busy):
    busy.write("node.sub", "executable = /bin/sh\narguments = \"-c '$(does)'\"\nrequest_memory = 128\nqueue\n")
    nodes = {"fetch": "true", "<i>left": "sleep 900", "right": "false", "merge": "true", "after-left": "true"}
    lines = [f'JOB {name} node.sub\nVARS {name} does="{does}"' for name, does in nodes.items()]
    lines += ["PARENT fetch CHILD <i>left right", "PARENT <i>left right CHILD merge", "PARENT <i>left CHILD after-left"]
    busy.write("flow.dag", "\n".join(lines))
    dag = re.search(r"cluster (\d+)", busy.out("condor_submit_dag", "flow.dag"))[1]
    page.goto(f"{page.home}#job?id={dag}")
    states = {"done": "fetch", "running": "<i>left", "failed": "right", "futile": "merge", "waiting": "after-left"}
    for state, name in states.items():
        expect(page.locator(f".node.{state} .label")).to_have_text(name)
    expect(page.locator(".drawing path")).to_have_count(5)
    page.locator(".node.failed").click()
    expect(page.locator("#why")).to_contain_text("exited with code 1")
    page.go_back()
    expect(page.locator(".node")).to_have_count(5)


def test_a_parallel_job_shows_its_nodes_and_the_output_of_each(page, busy):
    busy.write("rank.sh", '#!/bin/sh\necho "rank $_CONDOR_PROCNO"\nexec sleep 900\n')
    lines = "universe = parallel\nmachine_count = 3\noutput = rank.$(Node)\nrequest_memory = 128"
    cluster = busy.submit(f"executable = rank.sh\n{lines}\nqueue")
    busy.reaches(cluster, RUNNING)
    page.goto(f"{page.home}#job?id={cluster}")
    expect(page.locator("#nodes .tile span")).to_have_text(busy.queued(cluster, "AllRemoteHosts")[0].split(","))
    page.get_by_role("link", name="Node 2").click()
    expect(page.locator("#output pre")).to_have_text("rank 2")


def test_an_update_keeps_what_is_being_typed(page, busy):
    page.goto(page.home + "#jobs?state=held")
    expect(page.get_by_role("combobox")).to_have_value("held")
    page.get_by_role("searchbox").fill("Owner ==")
    cluster = busy.sleepers("hold = true\nqueue")
    expect(page.locator(f"[id='job-{cluster}.0']")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("main .mistake")).to_contain_text("The constraint is not a valid expression")


def test_it_is_dark_when_the_system_is_and_a_key_overrides_that(page):
    page.goto(page.home + "#machines")
    page.locator(".tile").click()
    expect(page.locator("#why")).to_contain_text("of its 16 cores are free")
    light, dark = "rgb(243, 245, 248)", "rgb(15, 19, 26)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.keyboard.type("t2")
    expect(page.locator("#jobs")).to_be_visible()
