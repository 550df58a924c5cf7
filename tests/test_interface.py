"""What an editor and help() show of the public functions."""

import dataclasses
import inspect

import pytest
from docstring_parser import numpydoc

import gridsel
import python_reference
from gridsel import settings
from gridsel.workflow import schema

NAMES = [name for names in python_reference.SECTIONS.values() for name in names]
CALLABLES = [name for name in NAMES if name != "GridselError"]
TAKERS = {
    settings.SelectionSettings: ["select", "diagnose", "family_test", "noise_test", "table", "forecast", "hindcast"],
    settings.MethodSettings: ["forecast", "hindcast"],
    settings.FoldSettings: ["hindcast"],
    settings.OutlookSettings: ["forecast"],
    settings.NoiseSettings: ["noise_test"],
}
SECTIONS = {
    settings.SelectionSettings: [schema.Selection],
    settings.MethodSettings: [schema.Forecast, schema.Predictand],
    settings.FoldSettings: [schema.Skill],
    settings.OutlookSettings: [schema.Forecast],
    settings.NoiseSettings: [schema.Noise],
}


def test_the_reference_is_current_and_has_every_public_name():
    assert set(NAMES) == set(gridsel.__all__) - {"SAMPLE"}
    assert python_reference.PAGE.read_text(encoding="utf-8") == python_reference.page()


@pytest.mark.parametrize("name", CALLABLES)
def test_a_docstring_lists_the_real_parameters_with_their_defaults_and_has_an_example(name):
    target = python_reference.public(name)
    docstring = numpydoc.parse(inspect.getdoc(target))
    parameters = inspect.signature(target).parameters
    assert [described.arg_name for described in docstring.params] == list(parameters)
    for described in docstring.params:
        parameter = parameters[described.arg_name]
        assert parameter.kind != parameter.VAR_KEYWORD and described.type_name and described.description
        if parameter.default not in (parameter.empty, None):
            assert described.default == repr(parameter.default).replace("'", '"')
    assert ">>> " in target.__doc__
    assert docstring.returns or inspect.isclass(target)


@pytest.mark.parametrize("kind", TAKERS, ids=lambda kind: kind.__name__)
def test_every_setting_is_a_keyword_and_a_key_with_the_same_default(kind):
    for field in dataclasses.fields(kind):
        for name in TAKERS[kind]:
            default = inspect.signature(getattr(gridsel, name)).parameters[field.name].default
            assert default == field.default or (name, field.name) == ("family_test", "family")
        (key,) = [section.model_fields[field.name] for section in SECTIONS[kind] if field.name in section.model_fields]
        assert key.default == (list(field.default) if isinstance(field.default, tuple) else field.default)
