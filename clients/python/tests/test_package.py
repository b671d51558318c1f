import os
import re
import subprocess
import sys
import venv

from support import CHECKOUT, PROJECT, required

import evenkeel


def build(folder, binary):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, PROJECT]
    return subprocess.run(command, env={**os.environ, "EVENKEEL_BIN": binary}, capture_output=True, text=True)


def test_the_version_is_the_engines():
    assert re.search(r'^version = "(.*)"', (CHECKOUT / "Cargo.toml").read_text(), re.M)[1] == evenkeel.__version__


def test_the_wheel_alone_gives_the_client_its_engine_and_the_command(tmp_path):
    built = build(tmp_path, required("EVENKEEL_BIN"))
    assert built.returncode == 0, built.stderr
    [wheel] = tmp_path.glob(f"evenkeel-{evenkeel.__version__}-py3-none-*.whl")
    assert not wheel.name.endswith("-any.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    programs = tmp_path / "venv/bin"
    install = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--quiet", "--no-index", wheel]
    subprocess.check_call(install)

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env={"PATH": str(programs)}, text=True)

    run("python", "-c", "import evenkeel; evenkeel.connect('sqlite:evenkeel.db').put('k', 'from Python')")
    assert run("evenkeel", "get", "k") == "from Python"
    assert list(tmp_path.glob("venv/lib/*/site-packages/evenkeel/py.typed"))


def test_a_wheel_is_not_built_around_another_program(tmp_path):
    built = build(tmp_path, sys.executable)
    assert built.returncode != 0
    assert "build both from one checkout" in built.stdout + built.stderr
