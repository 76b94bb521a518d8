import pytest

from kuntur.config import Config
from kuntur.errors import InputError, KunturError
from kuntur.protocol.addresses import listen_host, manager_addresses, parse_address, public_host


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("cm.example.org", ("cm.example.org", 9618)),
        (" cm:9000 ", ("cm", 9000)),
        ("cm:9618?sock=collector", ("cm", 9618)),
        ("<192.0.2.1:9000?addrs=192.0.2.1-9000&noUDP>", ("192.0.2.1", 9000)),
        ("[2001:db8::1]:9000", ("2001:db8::1", 9000)),
        ("2001:db8::1", ("2001:db8::1", 9618)),
    ],
)
def test_an_address_is_read_in_each_of_htcondors_forms(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize("text", ["", ":9618", "cm:port", "cm:99999", "https://cm", "a..b", "me@cm", "cm:٣"])
def test_what_is_not_an_address_is_refused(text):
    with pytest.raises(KunturError, match="is not a host"):
        parse_address(text)


def test_a_bad_collector_host_is_reported_at_its_line():
    with pytest.raises(InputError, match="line 2: In COLLECTOR_HOST"):
        manager_addresses(Config.from_text("\nCOLLECTOR_HOST = cm:many"))


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("", "127.0.0.1"),
        ("DAEMON_LIST = MASTER COLLECTOR SCHEDD", "127.0.0.1"),
        ("CONDOR_HOST = localhost", "127.0.0.1"),
        ("COLLECTOR_HOST = 127.0.0.2:0", "127.0.0.2"),
        ("CONDOR_HOST = cm.example.org\nNETWORK_INTERFACE = 127.0.0.1", "127.0.0.1"),
        ("CONDOR_HOST = cm.example.org\nNETWORK_INTERFACE = 127.*", "127.0.0.1"),
        ("CONDOR_HOST = cm.example.org", "0.0.0.0"),
        ("NETWORK_INTERFACE = 192.0.2.1", "192.0.2.1"),
        ("BIND_ALL_INTERFACES = true", "0.0.0.0"),
    ],
)
def test_nothing_listens_beyond_loopback_unless_the_config_says_so(text, host):
    assert listen_host(Config.from_text(text)) == host


def test_a_machine_behind_a_forwarder_gives_out_the_forwarders_address():
    assert public_host(Config.from_text("NETWORK_INTERFACE = 192.0.2.1")) == "192.0.2.1"
    assert public_host(Config.from_text("TCP_FORWARDING_HOST = gate.example.org")) == "gate.example.org"
