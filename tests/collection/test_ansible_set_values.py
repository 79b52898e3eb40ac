"""`set_values` must give a chart what Helm's own flags would, with no string in the arguments."""

import importlib
import shlex

import pytest

from support.process import ROOT, run, tools

FLAGS = {"raw": "--set", "string": "--set-string", "json": "--set-json", "file": "--set-file"}
BASE_VALUES = "{items: [{name: first, port: 1}, {name: second}], map: {kept: 1}, old: {a: 1}}"
# Go's syntax tells an integer from a float, as charts can.
TEMPLATE = 'values: {{ printf "%#v" .Values | quote }}'

ENTRIES = [
    ("raw", "text=hush,int=1000000,zero=0,plus=+5,minus=-05,yes=TRUE,no=false,none=null,empty="),
    ("raw", "octal=0644,float=1.5,huge=9223372036854775808,equals=hush=x=,unicode=hüsh😀,"),
    ("raw", r"dotted\.key.a\=b\[c=hush\,more\\,braces=hush{a},last=hush" + "\\"),
    ("raw", r"list={hush,2,true,,hush\,hush\}},one={},after=hush"),
    ("raw", "items[0].name=hush,items[3]=hush,grid[1][1]=hush,grid[1][0]=7,map.new=hush"),
    ("raw", "spaces= hush hush ,lines=hush\nhush\n"),
    ("raw", "twice=hush,twice=2,back=2,back=hush,tree.leaf=hush,tree=3"),
    ("string", "pin=4711hush,digits=1234,flag=true,strings={1,hush},ordered=hush"),
    ("raw", "ordered=1,document.name=5,document.tags[1]=6"),
    ("json", 'document={"name": "hush", "tags": ["hush", "hush", 1.5], "a.b": {"c": "hush\\n"}}'),
    ("json", 'old={"b": "hush"} , number= 3,blank=,nothing=null,nested=[[{"x": "hush"}], []]'),
    ("file", "from.file=base.yaml,text=base.yaml"),
]


@pytest.fixture
def module_utils(monkeypatch):
    """These few need no Ansible."""
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"ansible_module.plugins.module_utils.{name}")


@pytest.fixture
def set_flags(module_utils, tmp_path):
    folder = tmp_path / "odd, [name]"
    folder.mkdir()
    files = module_utils("private_files").PrivateFiles(str(folder))
    return lambda *entries: module_utils("set_values").set_flags(list(entries), files)


@pytest.fixture
def render(each_helm, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (tmp_path / "chart/templates/values.yaml").write_text(TEMPLATE)
    (tmp_path / "base.yaml").write_text(BASE_VALUES)
    command = [tools("helm") / f"helm{each_helm}.d/helm", "template", "chart", "-f", "base.yaml"]
    env = {"HOME": str(tmp_path)}
    return lambda flags: run([*command, *flags], cwd=tmp_path, env=env).expect(0).stdout


def test_the_chart_gets_what_helms_own_flags_give(set_flags, render):
    entries = [
        {"value_type": kind, "value": shlex.quote(text) if kind == "raw" else text}
        for kind, text in ENTRIES
    ]
    flags = set_flags(*entries)
    assert render(flags) == render([f"{FLAGS[kind]}={text}" for kind, text in ENTRIES])
    assert not [flag for flag in flags if "hush" in flag or "=1234" in flag]


def test_a_whole_json_object_is_merged(set_flags, render):
    flags = set_flags({"value_type": "json", "value": '{"map": {"new": "hush"}, "list": [1]}'})
    assert render(flags) == render(["--set=map.new=hush", "--set-json=list=[1]"])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"value": "hush"}, "expected key=value"),
        ({"value": "a=b,hush"}, "backslash before a comma"),
        ({"value": "a[x]=hush"}, "expected key=value"),
        ({"value": "a=hush hush"}, "one shell word"),
        ({"value": "a='hush"}, "one shell word"),
        ({"value": "a={hush"}, "must end with }"),
        ({"value": "a=hush", "value_type": "json"}, "Expecting value"),
        ({"value": 'a="hush" 1', "value_type": "json"}, "expected a comma"),
        ({"value": 'a={"": "hush"}', "value_type": "json"}, "empty key"),
        ({"value": "a=hush", "value_type": "yaml"}, "value_type must be"),
        ({"values": "a=hush"}, "value must be a string"),
    ],
)
def test_a_bad_entry_is_refused_without_being_quoted(module_utils, set_flags, entry, cause):
    with pytest.raises(module_utils("errors").TaskError, match=cause) as error:
        set_flags(entry)
    assert "hush" not in str(error.value)
