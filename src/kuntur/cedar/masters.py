"""Orders to daemons. In Kuntur a machine's master carries them all out, and the client waits for no answer."""

from typing import Literal

from kuntur.cedar.call import Call
from kuntur.client.masters import ask_master
from kuntur.protocol.admin import Reconfigure, Switch

Action = Literal["on", "off", "restart"]
Mode = Literal["peaceful", "graceful", "fast"]


def reconfigure(call: Call) -> None:
    ask_master(call.config, Reconfigure(machine=call.target.name))


def switch_all(call: Call, action: Action, mode: Mode = "graceful") -> None:
    ask_master(call.config, Switch(action, [], mode, machine=call.target.name))


def switch_named(call: Call, action: Action, mode: Mode = "graceful") -> None:
    ask_master(call.config, Switch(action, [call.stream.receive().string()], mode, machine=call.target.name))


def stop_addressee(call: Call, mode: Mode) -> None:
    ask_master(call.config, Switch("off", [call.target.daemon], mode, machine=call.target.name))
