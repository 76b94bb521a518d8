"""Fuzz the config reader and the checker: `python fuzz/config_parser.py -max_total_time=60`. Needs atheris.

Only InputError may be raised, and a config must mean the same after it has travelled to a daemon. No input can name a
file or a command: `include` is not among the words, and a text that spells it is passed over.
"""

import contextlib
import sys

import atheris

with atheris.instrument_imports(include=["kuntur.config"]):
    from kuntur.config import Config, functions, templates, use  # noqa: F401
    from kuntur.config.check import check_config
    from kuntur.config.listing import list_named
    from kuntur.config.syntax import FUNCTION_NAMES
    from kuntur.errors import InputError

# Each byte above 127 stands for a word, so that mutations reach beyond the first line.
WORDS = [
    *[f"${name}(" for name in sorted(FUNCTION_NAMES)],
    *[
        "$Fpdnxqb(",
        "$(A)",
        "$(B)",
        "$(A:",
        "$(",
        "$$(",
        "$(DOLLAR)",
        "A)",
        "A,",
        ",%d)",
        ",%5.2f)",
        ",%s)",
        "1,2)",
        "()",
    ],
    *["\nA = ", "\nB = ", "\nSTART = ", "\nSTARTD.A = ", "\nMEMORY = ", "\nSTARTD_ATTRS = A", "\nSTARTD_EXPRS = "],
    *[
        "\nif ",
        "\nelif ",
        "\nelse",
        "\nendif",
        "defined ",
        "version >= 8.1",
        "\nA @=x\n",
        "\n@x",
        "\\\n",
        " # ",
        " && ",
    ],
    *["\nuse ROLE : Submit", "\nuse POLICY : Want_Hold_If(", "\nuse FEATURE : StaticSlots(", "\nAUTO_USE_ROLE_Submit="],
    *["\nerror : ", "\nwarning : ", "\nUID_DOMAIN=", "\nNETWORK_HOSTNAME=", "$(HOSTNAME)", "\nDETECTED_CPUS_LIMIT="],
    *[
        "\nSLOT_TYPE_1_",
        "\nJOB_TRANSFORM_",
        "1e999",
        "9223372036854775808",
        "Memroy",
        "\u201c",
        "\u00a0",
        "\u0130",
        "\u00b2",
    ],
]


def check(data):
    text = "".join(chr(byte) if byte < 128 else WORDS[(byte - 128) % len(WORDS)] for byte in data)
    if "include" in text.lower():
        return
    try:
        config = Config.from_text(f"NO_DNS = true\n{text}", "STARTD")
    except InputError:
        return
    check_config(config)
    names = [*config.definitions]
    rows = list_named(config, names).rows
    if "RANDOM" not in text:
        assert list_named(Config.from_wire(config.to_wire(), "STARTD"), names).rows == rows
    for name in names:
        with contextlib.suppress(InputError):
            config.integer(name)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
