import base64
import hashlib

import jwt
import msgspec
import pytest

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.security.claims import peek
from kuntur.security.issuing import issue_recorded
from kuntur.security.keys import KEYS_FILE, PoolKeys, load_keys
from kuntur.security.ledger import Ledger
from kuntur.security.tokens import BadToken, issue, verify
from kuntur.security.wallet import find_tokens

KEYS = PoolKeys.new()
TOKEN = issue(KEYS, "alice@example.org", "user")


@pytest.fixture
def config(tmp_path):
    folders = ("SEC_PASSWORD_DIRECTORY", "SEC_TOKEN_DIRECTORY", "SEC_TOKEN_SYSTEM_DIRECTORY")
    return Config.from_text("".join(f"{name} = {tmp_path}/{name}\n" for name in folders) + "UID_DOMAIN = example.org")


def save(tmp_path, content):
    (tmp_path / "SEC_TOKEN_DIRECTORY").mkdir()
    (tmp_path / "SEC_TOKEN_DIRECTORY" / "pool").write_bytes(content)


def test_a_token_carries_its_authority_and_that_authoritys_fingerprint():
    claims = verify(KEYS, TOKEN)
    assert claims == peek(TOKEN)
    assert claims.fingerprint == hashlib.sha256(base64.b64decode(claims.authority)).hexdigest()


def test_a_token_that_was_edited_unsigned_or_issued_elsewhere_is_refused():
    raised = msgspec.to_builtins(peek(TOKEN)) | {"kind": "administrator"}
    unsigned = jwt.encode(raised, None, "none")
    edited = ".".join([TOKEN.split(".")[0], unsigned.split(".")[1], TOKEN.split(".")[2]])
    for token in (edited, unsigned, issue(PoolKeys.new(), "alice@example.org", "user"), TOKEN[:-9], "", "é.\udc80."):
        with pytest.raises(BadToken):
            verify(KEYS, token)


def test_keys_are_made_once_and_kept_from_other_users(config, tmp_path):
    assert load_keys(config) == load_keys(config)
    path = tmp_path / "SEC_PASSWORD_DIRECTORY" / KEYS_FILE
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    with pytest.raises(KunturError, match="chmod 600"):
        load_keys(config)


def test_damaged_keys_are_reported_and_never_replaced(config, tmp_path):
    load_keys(config)
    path = tmp_path / "SEC_PASSWORD_DIRECTORY" / KEYS_FILE
    path.write_text("{")
    with pytest.raises(KunturError, match="is damaged"):
        load_keys(config)
    assert path.read_text() == "{"


@pytest.mark.parametrize("form", ["{}", "{}\r\n", "\ufeff{}\n", "# for the pool\n\n\t{}  \n\n"])
def test_a_token_file_is_read_however_it_was_saved(config, tmp_path, form):
    save(tmp_path, form.format(TOKEN).encode())
    assert find_tokens(config) == ([(TOKEN, peek(TOKEN))], [])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"{TOKEN[:80]}\n{TOKEN[80:]}", "line 1: This is not a whole token"),
        (f"{TOKEN[:-5]}", "line 1: This is not a whole token"),
        (f'"{TOKEN}"', "line 1: This is not a whole token"),
        ("\n" + jwt.encode({"sub": "condor@x"}, "k" * 32), "line 2: This token was not issued by Kuntur"),
    ],
)
def test_a_token_that_is_cut_or_is_htcondors_is_reported_at_its_line(config, tmp_path, text, problem):
    save(tmp_path, text.encode())
    held, (said,) = find_tokens(config)
    assert held == []
    assert problem in said


def test_the_ledger_revokes_by_id_or_by_identity(config):
    ids = [issue_recorded(config, name, "user", 60, (), "").claims.id for name in ("alice", "alice", "bob", "carol")]
    Ledger(config).revoke("alice@example.org")
    Ledger(config).revoke(ids[2])
    assert set(Ledger(config).revoked()) == set(ids[:3])


def test_the_site_can_cap_the_life_of_every_token(config):
    _, claims = issue_recorded(config.with_values({"SEC_ISSUED_TOKEN_EXPIRATION": "90"}), "a", "", None, (), "")
    assert claims.expires_at == claims.issued_at + 90


@pytest.mark.parametrize("identity", ["@x", "a@", "a b@x", "a@b@c", "*@x", "a@x\n", "a\x1b@x"])
def test_no_token_is_issued_to_what_is_not_an_identity(config, identity):
    with pytest.raises(KunturError, match="is not an identity"):
        issue_recorded(config, identity, "user", 60, (), "")
