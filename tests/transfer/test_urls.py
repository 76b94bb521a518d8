"""Files that URLs name, from a server that the test runs."""

import http.server
import threading

import pytest
from harness.files import hold_of, outcome, sandboxed
from harness.steps import alive

JOB_PLUGIN = r"""#!/bin/sh
sed -n 's/.*Url = "\(.*\)"; LocalFileName = "\(.*\)" ]/\1 \2/p' "$2" | while read url file; do
    case "$url $5" in
        *deny*) echo "[ TransferUrl = \"$url\"; TransferSuccess = false; TransferError = \"go away\" ]" >> "$4"
            continue;;
        *-upload) cp "$file" "${url#mine://}";;
        *) echo "$url" > "$file";;
    esac
    echo "[ TransferUrl = \"$url\"; TransferSuccess = true ]" >> "$4"
done
! grep -q false "$4"
"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_first = self.path not in self.server.seen
        self.server.seen[self.path] = b""
        self.send_response(404 if "absent" in self.path else 200)
        self.send_header("Content-Length", "6")
        self.end_headers()
        self.wfile.write(b"who" if is_first else b"whole\n")

    def do_PUT(self):
        self.server.seen[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_urls_are_fetched_and_a_download_that_is_cut_short_is_tried_again(pool, web):
    pool.write("far/local", "near\n")
    commands = f"transfer_input_files = {web.url}/a/page?key=1, file://{pool.work}/far/local, echo://site/plugged"
    assert outcome(pool, sandboxed(pool, "cat page local plugged", commands)) == "whole\nnear\necho://site/plugged\n"
    assert not (pool.work / "page").exists()


def test_output_goes_to_its_destination_and_a_remap_to_its_url(pool, web):
    commands = f"""
        output_destination = file://{pool.work}/far
        transfer_output_files = d, put
        transfer_output_remaps = "put = {web.url}/up"
    """
    job = sandboxed(pool, "echo said; mkdir d; echo 1 > d/x; echo 2 > put", commands)
    assert pool.finished(job, "ExitCode") == ["0"]
    assert (pool.read("far/out"), pool.read("far/d/x"), web.seen) == ("said\n", "1\n", {"/up": b"2\n"})
    assert not (pool.work / "d").exists()


def test_a_job_brings_its_own_plugin_for_both_directions(pool):
    pool.write("mine.sh", JOB_PLUGIN).chmod(0o644)
    commands = f"""
        transfer_plugins = mine = mine.sh
        transfer_input_files = mine://x/one, mine://x/two
        transfer_output_remaps = "both = mine://{pool.work}/uploaded"
    """
    outcome(pool, sandboxed(pool, "cat one two > both; rm _condor_plugin.in; mkfifo _condor_plugin.in", commands))
    assert pool.read("uploaded") == "mine://x/one\nmine://x/two\n"


def test_a_failed_url_is_named_with_its_cause_and_without_its_secrets(pool, web):
    pool.write("mine.sh", JOB_PLUGIN)
    with_login = web.url.replace("//", "//me:hush@")
    for url, subcode, said in (
        (f"{with_login}/absent?token=hush", 404, f"{web.url}/absent: the server answered 404"),
        ("echo://x/missing", 3 << 8, "echo://x/missing: no such thing"),
        ("mine://x/deny", 1 << 8, "mine://x/deny: go away"),
    ):
        held = hold_of(
            pool, sandboxed(pool, "true", f"transfer_plugins = mine = mine.sh\ntransfer_input_files = {url}")
        )
        assert (held[:2], said in held[2], "hush" in held[2]) == ((13, subcode), True, False), held


def test_nothing_that_a_plugin_starts_outlives_it(pool):
    stray = f"setsid sleep 600 & echo $! >> {pool.work}/strays\n"
    kill_helper_once = f"mkdir {pool.work}/once && kill -9 $PPID && exec sleep 600\n"
    pool.write("mine.sh", JOB_PLUGIN.replace("\n", f"\n{stray}{kill_helper_once}", 1))
    outcome(pool, sandboxed(pool, "true", "transfer_plugins = mine = mine.sh\ntransfer_input_files = mine://x/one"))
    assert [alive(pid) for pid in pool.read("strays").split()] == [False, False]
