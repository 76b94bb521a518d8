"""Reading routes and map files: what they mean, and the mistakes that `kuntur check` finds in them."""

import os
import subprocess

import pytest

from kuntur.classad import ClassAd, is_true, parse
from kuntur.config import Config
from kuntur.federation.router.routes import Table
from kuntur.security.mapfile import MapFile

SLURM = '  GridResource = "batch slurm"\n'
MAP = 'ssl "/O=Universität/CN=Zoë A" zoe\n\n# A comment\nTOKEN\t/^(.*)@far$/\tfar_\\1@example.org\n'


def route(body):
    return f"JOB_ROUTER_ROUTE_NAMES = Far\nJOB_ROUTER_ROUTE_Far @=end\n{body}\n@end\n"


def check(tmp_path, text):
    (tmp_path / "site.conf").write_bytes(text.encode())
    environment = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": "ONLY_ENV"}
    done = subprocess.run(
        ["kuntur", "check", "site.conf"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (route(f"{SLURM}\n  # Why\n  SET Queue = short"), 6, "is not an expression"),
        (route(f"{SLURM}  SET A 1 + \\\n 2\n  STE B 1"), 6, "STE is not a command"),
        (route(f"{SLURM}  REQUIREMENTS Owner =="), 4, "is not an expression"),
        (route(f"{SLURM}  MaxJobs = many"), 4, "MaxJobs is not a number"),
        (route(f"{SLURM}  EditJobInPlace = true"), 4, "does not support EditJobInPlace"),
        (route(f"{SLURM}  JobShouldBeSandboxed = true"), 4, "has no effect"),
        (route(f"{SLURM}  if true\n  MaxJobs = 1\n  endif"), 5, "inside an if"),
        (route('  GridResource = "arc far.example.org"'), 3, "the grid type 'arc'"),
        (route(f"{SLURM}  MaxIdelJobs = 2"), 4, "Did you mean MaxIdleJobs?"),
        (route(f"{SLURM}  MaxJobs = 2 # Few"), 4, "A comment needs a line of its own"),
        (route(f"{SLURM}  SET BatchQueue short"), 4, 'Write "short"'),
        (route(f'{SLURM}  SET batch_queue "short"'), 4, "Did you mean BatchQueue?"),
        (route(f'{SLURM}  batch_queue = "short"'), 4, 'Write: SET BatchQueue "short"'),
        (route(f'{SLURM}  DEFAULT BatchRuntime "1:00:00"'), 4, "Give seconds"),
        (route("  UNIVERSE local"), 3, "Use grid or vanilla"),
        (route("  MaxJobs = 1"), 2, "nothing says where jobs go"),
        (route("[ Name = 1; ]"), 2, "the form before HTCondor 9"),
        ("JOB_ROUTER_ROUTE_NAMES = Far\n", 1, "JOB_ROUTER_ROUTE_Far, which is not set"),
        (route(SLURM) + "DAEMON_LIST = MASTER COLLECTOR SCHEDD\n", 1, "DAEMON_LIST has no JOB_ROUTER"),
        (route(SLURM) + "JOB_ROUTER_HOOK_KEYWORD = X\n", 6, "has no effect"),
        ("SCITOKENS_TRUSTED_ISSUERS = https://a.example.org\n", 1, "SCITOKENS_SERVER_AUDIENCE"),
    ],
)
def test_check_finds_a_mistake_at_its_line(tmp_path, text, line, words):
    finding, count = check(tmp_path, text).splitlines()
    assert f"site.conf, line {line}: " in finding and words in finding
    assert count == "1 finding."


def test_a_route_means_the_same_however_its_file_was_saved(tmp_path):
    text = route('\tgridresource = "batch slurm"\n\n\trequirements TARGET.Name == "target.é"\n\tMAXJOBS = 2 * 4')
    assert check(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == "No findings.\n"
    far = Table(Config.from_text(text)).routes["Far"]
    assert far.most_jobs == 8
    assert is_true(parse(far.requirements).evaluate(ClassAd({"Name": "target.é"})))


def test_a_macro_or_an_attribute_that_is_read_is_no_slip(tmp_path):
    text = route(f'{SLURM}batch_queue = short\nSET account "lab"\nSET BatchProject account\nSET BatchQueue MY.wish')
    text += "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Last\n"
    assert check(tmp_path, text + 'JOB_ROUTER_TRANSFORM_Last = DEFAULT BatchQueue "$(batch_queue)"') == "No findings.\n"


def test_transforms_apply_in_order_share_macros_and_a_job_cannot_choose_its_resource():
    table = Table(
        Config.from_text(
            route('Requirements = Wanted\nGridResource = "condor ap $(pool)"\nEVALSET Seen strcat(Seen, "b")')
            + "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = A\nJOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Not C\n"
            + 'JOB_ROUTER_TRANSFORM_A @=end\npool = cm\nSET Seen "a"\n@end\n'
            + 'JOB_ROUTER_TRANSFORM_Not @=end\nREQUIREMENTS false\nSET Seen "x"\n@end\n'
            + 'JOB_ROUTER_TRANSFORM_C @=end\nEVALSET Seen strcat(Seen, "c", RouteName)\n@end\n'
        )
    )
    copy = table.transformed(table.routes["Far"], ClassAd({"GridResource": "condor mine too"}), 0)
    assert (copy["Seen"], copy["GridResource"]) == ("abcFar", "condor ap cm")
    assert table.routes["Far"].requirements == "(Wanted)"


@pytest.mark.parametrize("saved", [MAP.encode(), ("\ufeff" + MAP.replace("\n", " \r\n")).encode()])
def test_a_map_file_means_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "map").write_bytes(saved)
    names = MapFile(Config.from_text(f"CERTIFICATE_MAPFILE = {tmp_path}/map\nUID_DOMAIN = here"))
    assert names.identity("SSL", "/O=Universität/CN=Zoë A") == "zoe@here"
    assert names.identity("SSL", "/O=Universität/CN=Zoë A/CN=more") is None
    assert names.identity("IDTOKENS", "ada@far") == "far_ada@example.org"
    assert names.identity("SCITOKENS", "ada@far") is None


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("SSL /O=Example/CN=Ada ada", "not a method, a subject and an account"),
        ('SCITOKENS "^https://a,.*" ada', "between slashes"),
        ("SSL /(/ ada", "not a regular expression"),
        ("KERBEROS /.*/ ada", "authenticates nobody by KERBEROS"),
        ("SCITOKENS https://a.example.org ada lovelace", "'lovelace' is left over"),
        ("SCITOKENS https://a.example.org ada # Hers", "has no comma"),
        ('SSL "CN=Ada,O=Example" ada', "-nameopt compat"),
        ("IDTOKENS ada@far root", "admits nobody"),
        ("@include people.d", "There is no "),
    ],
)
def test_check_finds_a_mistake_in_the_map_file(tmp_path, line, words):
    (tmp_path / "map").write_text(f"# People\n{line}\n")
    said = check(tmp_path, f"CERTIFICATE_MAPFILE = {tmp_path}/map\n")
    assert f"{tmp_path}/map, line 2: " in said and words in said
