"""The entry point of the manual, with its own issuer of tokens and authority for certificates, before a real Slurm."""

import datetime
import ipaddress
import json
import re
import sys
import time
from pathlib import Path

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness.namespaces import Network
from harness.pool import USER_A, USER_B, account, until
from harness.routing import script, staged
from harness.slurm import Slurm

pytestmark = [pytest.mark.pool, pytest.mark.root]

MANUAL = (Path(__file__).parents[2] / "docs/entry-point.md").read_text()
CONFIG, MAP = re.findall(r"(?s)\n```\n(\w.*?|#.*?)```\n", MANUAL)[:2]
SERVE = """
import functools, http.server, ssl, sys
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[1])
server, context = http.server.HTTPServer(("", 443), handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[2])
server.socket = context.wrap_socket(server.socket, server_side=True)
print(file=open(sys.argv[1] + "/ready", "w"))
server.serve_forever()
"""


class Authority:
    def __init__(self, name):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        self.pem = self._sign(self.name, self.key, x509.BasicConstraints(True, None))

    def issue(self, subject, address="192.0.2.250"):
        """A certificate and its key."""
        key, host = ec.generate_private_key(ec.SECP256R1()), x509.IPAddress(ipaddress.ip_address(address))
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        signed = self._sign(
            x509.Name.from_rfc4514_string(subject), key, x509.SubjectAlternativeName([host, x509.DNSName("ce")])
        )
        return signed + key.private_bytes(*form).decode()

    def _sign(self, subject, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
        draft = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        signed = draft.add_extension(extension, False).sign(self.key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM).decode()


class Site:
    def __init__(self, network):
        self.slurm, self.authority = Slurm(network), Authority("Example CA")
        self.ce, self.laptop = self.slurm.neighbour("ce"), network.machine("laptop")
        self.key, self.trusted = ec.generate_private_key(ec.SECP256R1()), self.ce.write("ca.pem", self.authority.pem)
        self._start_issuer(network)
        ce = self.ce
        host = ce.write("host.pem", self.authority.issue("CN=ce", ce.address))
        lines = re.sub(r"(?m) (ada|guest)$", f" {USER_B}", MAP).replace(" grace\n", f" {USER_A}\n")
        lines = lines.replace("tokens.example.org", self.issuer_at).replace(r"tokens\.example\.org", self.issuer_at)
        ce.write("mapfiles.d/root", "IDTOKENS boss@example.org root\n")
        config = CONFIG
        for name, ours in {
            "/etc/grid-security/hostcert.pem": host,
            "/etc/grid-security/hostkey.pem": host,
            "/etc/grid-security/user-authorities.pem": self.trusted,
            "/etc/condor/mapfile": ce.write("mapfile", lines),
            "tokens.example.org": self.issuer_at,
            "ce.example.org": ce.address,
        }.items():
            assert name in config
            config = config.replace(name, str(ours))
        account(USER_B)
        self.config = f"{config}{staged(ce)}AUTH_SSL_CLIENT_CAFILE = {self.trusted}\n"
        ce.start_manager(self.config)
        self.laptop.config_file.write_text(f"AUTH_SSL_CLIENT_CAFILE = {self.trusted}\n")

    def _start_issuer(self, network):
        machine = network.machine("issuer")
        self.issuer_at, self.issuer = machine.address, f"https://{machine.address}"
        key = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        machine.write(".well-known/openid-configuration", json.dumps({"jwks_uri": f"{self.issuer}/keys"}))
        machine.write("keys", json.dumps({"keys": [key | {"kid": "one"}]}))
        pem = machine.write("host.pem", self.authority.issue("CN=issuer", machine.address))
        machine.master = machine.spawn(sys.executable, "-c", SERVE, machine.work, pem)
        network.on_close(machine.master.terminate)
        until((machine.work / "ready").exists, "the issuer")

    def token(self, key=None, **claims):
        usual = {"iss": self.issuer, "sub": "ada", "aud": f"{self.ce.address}:9618", "exp": time.time() + 600}
        usual |= {"jti": "t1", "scope": "condor:/READ condor:/WRITE", "wlcg.groups": ["/cms", "/cms/a"]}
        token = jwt.encode(usual | claims, key or self.key, "ES256", {"kid": "one"})
        return f"BEARER_TOKEN_FILE={self.laptop.write('token', token)}"

    def certificate(self, subject, authority=None):
        pem = self.laptop.write("user.pem", (authority or self.authority).issue(subject))
        return f"_CONDOR_AUTH_SSL_CLIENT_CERTFILE={pem}"

    def own_token(self, name):
        self.laptop.write("tokens/ce", self.ce.out("kuntur", "token", "user", name, user="root"))
        return f"_CONDOR_SEC_TOKEN_DIRECTORY={self.laptop.work}/tokens"

    def ask(self, credential, command, *arguments):
        done = self.laptop.run("env", credential, command, "-pool", self.ce.address, *arguments, check=False)
        return done.stdout + done.stderr

    def submit(self, credential, lines=""):
        program = script(self.laptop, "who.sh", "id -un; echo $SLURM_JOB_PARTITION")
        self.laptop.write("job.sub", f"executable = {program}\noutput = who.out\n{lines}\nqueue\n")
        return self.ask(credential, "condor_submit", "-remote", "ce", "job.sub")

    def run_job(self, credential, lines=""):
        """Returns its id, and what it wrote."""
        said = self.submit(credential, lines)
        assert "submitted to cluster" in said, said
        job = re.search(r"cluster (\d+)", said)[1]
        until(lambda: self.ask(credential, "condor_ce_q", job, "-af", "JobStatus") == "4\n", "the job to complete")
        self.ask(credential, "condor_transfer_data", job)
        return job, self.laptop.read("who.out")

    def recorded(self, credential, job, *attributes):
        self.ask(credential, "condor_rm", job)
        return self.ce.finished(job, *attributes)[0]


@pytest.fixture(scope="module")
def site():
    with Network() as network:
        yield Site(network)


def test_the_config_of_the_manual_has_no_findings(site):
    """But for the line that the test adds, which maps someone to root."""
    finding, count = site.ce.run("kuntur", "check", user="root", check=False).stdout.splitlines()
    assert "mapfiles.d/root, line 1: 'root' cannot be" in finding and count == "1 finding."


def test_a_tokens_subject_runs_as_its_account_and_is_recorded_whatever_the_job_claims(site):
    token = site.token()
    job, output = site.run_job(token, '+AuthTokenSubject = "grace"\n+x509UserProxySubject = "/CN=Grace"')
    assert output == f"{USER_B}\nall\n"
    assert re.search(rf"(?m)^ +{job}\.0 +{USER_B}", site.ask(token, "condor_ce_q"))
    assert re.search(r"(?m)^ce +ce ", site.ask(token, "condor_ce_status"))
    for name in ("AuthTokenSubject", "authtokenissuer", "x509UserProxySubject"):
        assert "not allowed" in site.ask(token, "condor_qedit", job, name, '"grace"')
    names = [f"AuthToken{part}" for part in ("Subject", "Issuer", "Id", "Groups")]
    told = site.recorded(token, job, "Owner", *names, "x509UserProxySubject", "RouteName")
    assert told == f"{USER_B} ada {site.issuer} t1 /cms,/cms/a undefined Cluster"


def test_a_certificates_subject_does_too(site):
    certificate = site.certificate("CN=Grace Hopper,O=Example")
    job, output = site.run_job(certificate, '+AuthTokenSubject = "ada"\n+x509UserProxySubject = "/CN=Ada"')
    assert output == f"{USER_A}\nall\n"
    told = site.recorded(certificate, job, "AuthTokenSubject", "x509UserProxySubject")
    assert told == "undefined /O=Example/CN=Grace Hopper"


def test_so_does_the_subject_of_one_of_the_pools_own_tokens(site):
    token = site.own_token("lin@partner.example.org")
    job, _ = site.run_job(token)
    assert site.recorded(token, job, "User", "AuthTokenSubject") == f"{USER_B}@example.org lin@partner.example.org"
    assert "cannot be a user's account" in site.submit(site.own_token("boss"))


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"exp": 1}, "expired"),
        ({"aud": "elsewhere"}, "SCITOKENS_SERVER_AUDIENCE"),
        ({"iss": "https://192.0.2.1"}, "is not in SCITOKENS_TRUSTED_ISSUERS"),
        ({"scope": "storage.read:/"}, "scope has none of"),
        ({"scope": "compute.read"}, "limited to READ"),
        ({"key": ec.generate_private_key(ec.SECP256R1())}, "Signature verification failed"),
    ],
)
def test_a_token_that_is_not_good_for_this_is_refused_with_the_reason(site, claims, words):
    assert words in site.submit(site.token(**claims))


def test_a_certificate_must_be_mapped_and_from_a_trusted_authority(site):
    assert "gives '/CN=Nobody' an account" in site.submit(site.certificate("CN=Nobody"))
    assert "No SSL line" in site.submit(site.certificate("O=Example/CN=Grace Hopper"))
    assert "SEC_READ_AUTHENTICATION" in site.ask("NOTHING=1", "condor_ce_q")
    assert "BEARER_TOKEN_FILE names gone, which cannot be read" in site.ask("BEARER_TOKEN_FILE=gone", "condor_ce_q")
    forged = site.certificate("CN=Grace Hopper,O=Example", Authority("Example CA"))
    assert "hung up on the certificate" in site.ask(forged, "condor_ce_q")


def test_a_user_who_does_not_trust_the_entry_point_is_told_how_to(site):
    for credential in (site.token(), site.certificate("CN=Grace Hopper,O=Example")):
        other = site.laptop.write("other.pem", Authority("Other CA").issue("CN=Other"))
        command = [
            "env",
            credential,
            f"_CONDOR_AUTH_SSL_CLIENT_CAFILE={other}",
            "condor_ce_q",
            "-pool",
            site.ce.address,
        ]
        assert "set AUTH_SSL_CLIENT_CAFILE" in site.laptop.run(*command, check=False).stderr


def test_only_spooled_vanilla_jobs_are_taken(site):
    site.submit(token := site.token(), "universe = local")
    assert "takes vanilla jobs" in site.ask(token, "condor_submit", "-name", "ce", "job.sub")
