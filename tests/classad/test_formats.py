"""Files of ads, written and read."""

import json
from xml.etree import ElementTree

import pytest

from kuntur.classad import ClassAd, ParseError, parse_ads
from kuntur.classad.formats import write_ads

LONG = 'B = x < 1.5\nlist = { 1,[ z = true ] }\nName = "é\\"<"\nU = undefined\n\n'
WRITTEN = {
    "long": LONG,
    "new": "{\n[ B = x < 1.500000000000000E+00; list = { 1,[ z = true ] };"
    ' Name = "\\303\\251\\"<"; U = undefined ]\n}\n',
    "json": """[
{
  "B": "\\/Expr(x < 1.500000000000000E+00)\\/",
  "list": [
    1,
    {
      "z": true
    }
  ],
  "Name": "é\\"<",
  "U": null
}
]
""",
    "xml": """<?xml version="1.0"?>
<!DOCTYPE classads SYSTEM "classads.dtd">
<classads>
<c>
    <a n="B"><e>x &lt; 1.500000000000000E+00</e></a>
    <a n="list"><l><i>1</i><c>
        <a n="z"><b v="t"/></a>
    </c></l></a>
    <a n="Name"><s>\\303\\251"&lt;</s></a>
    <a n="U"><un/></a>
</c>
</classads>
""",
}


def written(ads, form, attributes=None):
    return "".join(write_ads(ads, form, attributes))


@pytest.mark.parametrize("form", WRITTEN)
def test_an_ad_is_written_as_htcondor_writes_it(form):
    assert written(parse_ads(LONG), form) == WRITTEN[form]


@pytest.mark.parametrize("form", ["long", "new", "json", "jsonl"])
@pytest.mark.parametrize(
    "saved", [str, str.strip, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: "\n\t" + text + "\n \n"]
)
def test_written_ads_read_back_however_the_file_was_saved(form, saved):
    assert written(parse_ads(saved(written(parse_ads(LONG * 2), form))), "long") == LONG * 2


def test_no_ads_print_nothing_but_in_xml():
    assert [written([], form) for form in ("long", "new", "json")] == ["", "", ""]
    assert ElementTree.fromstring(written([], "xml")).tag == "classads"
    assert [list(parse_ads(text)) for text in ("", "[]", "{}", "# nothing\n")] == [[], [], [], []]


def test_only_the_attributes_asked_for_are_written():
    assert json.loads(written(parse_ads(LONG), "json", ["NAME", "Absent"])) == [{"Name": 'é"<'}]


@pytest.mark.parametrize("text", ["x\nInjected = 1", "</s>\x01&", '"}, {"', "/Expr(1 + 1)/", "ends\\"])
@pytest.mark.parametrize("form", ["long", "new", "json"])
def test_a_users_text_stays_text(text, form):
    ad = ClassAd({"Text": text})
    (back,) = parse_ads(written([ad], form))
    assert (list(back), back.evaluate("Text")) == (["Text"], text)
    assert len(ElementTree.fromstring(written([ad], "xml")).findall(".//s")) == 1


def test_a_history_file_is_parted_at_its_banners():
    assert [ad.get("A") for ad in parse_ads("A = 1\n*** Offset = 0\nA=2\n*** Offset = 6\n")] == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "A = 1\nB = 1 +",
        "A = 1\nwords",
        "[ A = 1;\nB = ]",
        "[ A = 1 ]\n7",
        '[{"A": 1,\n"B"}]',
        '\n{"A": "\\/Expr(+)\\/"}',
    ],
)
def test_a_mistake_in_a_file_has_its_line(text):
    with pytest.raises(ParseError, match=r"^line 2: "):
        list(parse_ads(text))
