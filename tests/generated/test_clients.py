"""Clients that openapi-generator makes of /openapi.json compile untouched, and change no value on its way."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.generators import generator, java_libraries
from tests.helpers import program
from tests.servers import ROOT

HERE = Path(__file__).parent
GUIDES = ROOT / "docs" / "guides"
# What go/main.go and java/Calls.java print. A float32 would change the threshold, the best parameter and a row's
# class, an int32 the seed, and a double the labels.
CALLS = """\
positive label: 9007199254740993
threshold: 0.5000000001
every row is right: true
first ROC threshold is null: true
text label: 007
accuracy of a matrix: 0.6666666666666666
seed: 4294967295
rows in a test fold: 2
best: 0.1000000001
predicted: 9007199254740993
rows after an append: 4
accuracy of columns: 0.75
refused: 422 /y_pred
"""
# docs/clients.md names these limits of the generator's Gson code.
BEYOND_GSON = {f"ClassificationBundle.{name}.json" for name in ("long slice values", "long confusions", "null label")}


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def generate(server, folder, *options):
    run(generator(), "generate", "--input-spec", f"{server.url}/openapi.json", *options, cwd=folder)


def java_command(folder, libraries, sources, *options):
    """Compiles the sources, and returns the start of a command that runs one of them."""
    run("javac", "-proc:none", "-d", folder / "classes", "-cp", libraries, *options, *sources)
    return "java", "-cp", f"{folder / 'classes'}{os.pathsep}{libraries}"


@pytest.fixture(scope="module")
def go(server, tmp_path_factory):
    """The guide's client: a command for each job of the program."""
    folder = tmp_path_factory.mktemp("go")
    generate(server, folder, "--config", GUIDES / "go" / "generator.yaml")
    shutil.copy(GUIDES / "go" / "go.mod", folder)
    shutil.copy(HERE / "go" / "main.go", folder)
    run(program("go"), "build", "-o", "program", ".", cwd=folder)
    return {job: (folder / "program", job) for job in ("calls", "echo")}


@pytest.fixture(scope="module")
def jackson(server, tmp_path_factory):
    """The Java guide's client."""
    folder = tmp_path_factory.mktemp("jackson")
    generate(server, folder, "--config", GUIDES / "java" / "generator.yaml")
    sources = [*folder.glob("generated/src/main/**/*.java"), HERE / "java/Calls.java", HERE / "java/JacksonEcho.java"]
    java = java_command(folder, java_libraries(), sources)
    return {"calls": (*java, "Calls"), "echo": (*java, "JacksonEcho")}


@pytest.fixture(scope="module")
def gson(server, tmp_path_factory):
    """The Java client without any option, as far as Debian's libraries go: it compiles and reads, but cannot call.

    java/stand_ins replaces the libraries that Debian lacks. Its OkHttp is too old for the generator's HTTP plumbing,
    so that is only read for its signatures. Every class that depends on the document is compiled.
    """
    folder = tmp_path_factory.mktemp("gson")
    generate(server, folder, "--generator-name", "java")
    package = folder / "src/main/java/org/openapitools/client"
    sources = [*package.glob("model/*.java"), *package.glob("api/*.java"), package / "JSON.java"]
    sources += [*HERE.glob("java/stand_ins/*.java"), HERE / "java/GsonEcho.java"]
    options = "-implicit:none", "-sourcepath", folder / "src/main/java"
    return {"echo": (*java_command(folder, java_libraries("gson", "okhttp", "okio"), sources, *options), "GsonEcho")}


@pytest.mark.parametrize("client", ["go", "jackson"])
def test_calls_keep_every_digit(request, server, client):
    assert run(*request.getfixturevalue(client)["calls"], server.url) == CALLS


def comparable(value):
    """Without null fields, which a client may leave out, and with booleans that do not equal 0 and 1."""
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return ("boolean", value) if isinstance(value, bool) else value


@pytest.mark.parametrize("client", ["go", "jackson", "gson"])
def test_replies_pass_through_their_types_unchanged(request, tmp_path, replies, client):
    if client == "gson":
        replies = {name: reply for name, reply in replies.items() if name not in BEYOND_GSON}
    for name, reply in replies.items():
        (tmp_path / name).write_text(json.dumps(reply, indent=1))
    run(*request.getfixturevalue(client)["echo"], tmp_path)
    for name, reply in replies.items():
        written = (tmp_path / name).read_text()
        assert "\n" not in written, f"{name} was not written back"
        assert comparable(json.loads(written)) == comparable(reply), name


def test_the_native_java_client_compiles_with_its_usual_options_too(server, tmp_path):
    generate(server, tmp_path, "--generator-name", "java", "--library", "native", "-p", "openApiNullable=false")
    java_command(tmp_path, java_libraries(), tmp_path.glob("src/main/**/*.java"))
    assert (tmp_path / "classes/org/openapitools/client/api/SearchApi.class").exists()
