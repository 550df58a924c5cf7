"""Write docs/config.md from the schema."""

from pathlib import Path

import yaml

from gridsel.workflow import schema

PAGE = Path(__file__).resolve().parent.parent / "docs" / "config.md"
INTRODUCTION = """\
# Config reference

`scripts/config_reference.py` writes this page from the schema. `gridsel init` writes a first config.

A config is plain YAML and can run no code. Keys and their fixed values may be in any letter case. Relative paths start
at the config's folder. `--set selection.min_years=30` overrides a key, and its paths start at the current folder. A
section that is named runs even if it is empty; `false` turns it off.
"""
SECTIONS: dict[str, type[schema.Section]] = {
    "Top level": schema.Config,
    "Keys of the predictand and of every predictor": schema.Data,
    "`predictand`": schema.Predictand,
    "`predictand.season`, for the next seasons": schema.NextSeasons,
    "`predictand.zones`": schema.Zones,
    "Each of `predictors`": schema.Predictor,
    "`selection`": schema.Selection,
    "`diagnostics`": schema.Diagnostics,
    "`skill`": schema.Skill,
    "`noise`": schema.Noise,
    "`forecast`": schema.Forecast,
    "`bulletin`": schema.Bulletin,
    "`bulletin.colours`": schema.Colours,
    "`compute`": schema.Compute,
}


def page() -> str:
    lines = [INTRODUCTION]
    for title, section in SECTIONS.items():
        lines += [f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for key, field in section.model_fields.items():
            if section in (schema.Predictand, schema.Predictor) and key in schema.Data.model_fields:
                continue
            default = "needed" if field.is_required() else ""
            if isinstance(field.default, str | int | float | list):
                default = f"`{yaml.safe_dump([field.default], default_flow_style=True).strip()[1:-1]}`"
            lines.append(f"| `{key}` | {default} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
