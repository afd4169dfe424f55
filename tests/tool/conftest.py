"""Runs the built `reprise` command, which REPRISE_BIN locates, in a fresh folder."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

BIN = Path(os.environ["REPRISE_BIN"])
GOLDEN = Path(__file__).parent.parent / "golden"


class Tool:
    path = BIN / "reprise"

    def __call__(self, *args, inputs=None, code=0, env=None, **options):
        command = [self.path, *map(str, args)]
        for name, value in (inputs or {}).items():
            if isinstance(value, np.ndarray | np.generic):
                np.save(f"{name}.npy", value)
                value = f"{name}.npy"
            command += ["--input", f"{name}={value}"]
        env = os.environ | {"REPRISE_CACHE_DIR": ""} | (env or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        done = subprocess.run(command, env=env, encoding="utf-8", errors="replace", **options)
        assert done.returncode == code, done.stderr
        return done

    def json(self, *args, code=0, **options):
        report = json.loads(self(*args, "--json", code=code, **options).stdout)
        assert report["ok"] == (code == 0)
        return report

    def error(self, *args, code=1, **options):
        return self.json(*args, code=code, **options)["error"]["message"]


@pytest.fixture
def tool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Tool()


@pytest.fixture
def golden():
    return lambda name: GOLDEN / f"{name}.rpr"


@pytest.fixture
def gather_file(tool):
    """Saves a recording of x[at] with these outputs. Its inputs are named "x" and "x=at"."""

    def make(*names):
        env = os.environ | {"REPRISE_CACHE_DIR": ""}
        subprocess.run([BIN / "make_file", "gather.rpr", *names], check=True, env=env)
        return "gather.rpr"

    return make


@pytest.fixture
def slice_file(tool):
    """A recording of x[ends[0]:ends[1]]. It writes "sink", alias "sink again", and not "idle"."""
    subprocess.run([BIN / "make_slice", "slice.rpr"], check=True)
    return "slice.rpr"


def made_folder(tmp_path_factory, name):
    """A new folder with the files that the program make_NAME writes."""
    folder = tmp_path_factory.mktemp(name)
    env = os.environ | {"REPRISE_CACHE_DIR": ""}
    subprocess.run([BIN / f"make_{name}", folder], check=True, env=env)
    return folder
