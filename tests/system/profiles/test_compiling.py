"""`berth compile`, the published schema, and the manual's examples."""

import hashlib
import json
import os
import re
import shutil

import jsonschema
import pytest
import yaml

from support import openapi, programs
from support.agents import failure, write_files

pytestmark = pytest.mark.local
DOCS = programs.REPOSITORY / "docs"
SCHEMA = json.loads((DOCS / "profile.schema.json").read_text())
EXAMPLE = programs.REPOSITORY / "examples/coder"


def test_the_fingerprint_is_as_documented_whatever_the_path_umask_or_time(private_berth, scratch):
    context = EXAMPLE / "sandbox/toolchain"
    fields = ["berth-environment-1", "Dockerfile", "", "./smoke.sh", ""]
    for name, kind in ("Dockerfile", "f"), ("lint", "x"), ("smoke.sh", "x"):
        fields += [name, kind + hashlib.sha256((context / name).read_bytes()).hexdigest()]
    expected = hashlib.sha256("".join(f"{field}\0" for field in [*fields, ""]).encode()).hexdigest()

    copy = shutil.copytree(EXAMPLE, scratch / "else where")
    for path in copy.rglob("*"):
        path.chmod(path.stat().st_mode & 0o700)
        os.utime(path, (5, 5))
    compiled = private_berth.json("compile", EXAMPLE / "agent.md")
    assert compiled["fingerprint"] == expected
    assert private_berth.json("compile", copy) == compiled
    assert not private_berth.home.exists()


@pytest.mark.parametrize("page", ["profiles.md", "repositories.md"])
def test_the_manuals_examples_compile_and_fit_both_schemas(private_berth, page):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    folder = shutil.copytree(EXAMPLE, private_berth.cwd / "agent")
    for text in examples:
        is_front_matter = text.startswith("sandbox:")
        part = "frontMatter" if is_front_matter else "profile"
        jsonschema.validate(yaml.safe_load(text), {**SCHEMA, "$ref": f"#/$defs/{part}"})
        write_files(folder, {"agent.md": f"---\n{text}---\n"} if is_front_matter else
                    {"agent.md": "---\nsandbox: coding\n---\n", "sandbox/coding.yaml": text})
        openapi.check_schema("Profile", private_berth.json("compile", folder))


@pytest.mark.parametrize("beneath, schema", [
    ("", SCHEMA["$defs"]["profile"]),
    ("environment", SCHEMA["$defs"]["environment"]),
    ("repositories", SCHEMA["$defs"]["repository"]),
    ("settings", SCHEMA["$defs"]["profile"]["properties"]["settings"]),
    ("hooks", SCHEMA["$defs"]["profile"]["properties"]["hooks"]),
    ("prebuild", SCHEMA["$defs"]["profile"]["properties"]["prebuild"]["anyOf"][1]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_the_schema_has_just_the_compilers_keys(private_berth, agent, beneath, schema):
    unknown = {"zzzzzzzz": 1}
    profile = {beneath: unknown} if beneath else unknown
    error = failure(private_berth.attempt("compile", agent(**profile).file))
    assert error.strip().partition("here there are ")[2].split(", ") == sorted(schema["properties"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(profile, SCHEMA)
