import inspect
import re

import pytest

import ratiokit as rk
from ratiokit._display import Result

RESULTS = {name for name, each in inspect.getmembers(rk) if isinstance(each, type) and issubclass(each, Result)}
CALLED = sorted(set(rk.__all__) - RESULTS - {"datasets", "InputError", "RatioWarning"})


def described(member, heading):
    """The names that a NumPy-style section lists."""
    section = re.search(rf"{heading}\n-+\n(.*?)(\n\n\w+\n---|\Z)", inspect.getdoc(member), re.DOTALL)
    entries = re.findall(r"^\w[\w, ]*", section[1], re.MULTILINE) if section else []
    return {name.strip() for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_describes_its_parameters_and_its_result_s_fields(name):
    member = getattr(rk, name)
    signature = inspect.signature(member)
    assert described(member, "Parameters") == {each for each in signature.parameters if each[0] != "_"}
    if fields := getattr(signature.return_annotation, "__dataclass_fields__", None):
        assert signature.return_annotation.__name__ in rk.__all__
        assert described(signature.return_annotation, "Attributes") == {each for each in fields if each[0] != "_"}
