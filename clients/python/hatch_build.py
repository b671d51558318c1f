"""Puts the `evenkeel` binary in the wheel: the one at EVENKEEL_BIN, or else one that cargo builds from the checkout."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleEngine(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install runs from the sources, and finds its engine through EVENKEEL_BIN.
        if version == "editable":
            return
        checkout = Path(self.root).resolve().parent.parent
        given = os.environ.get("EVENKEEL_BIN")
        binary = Path(given).resolve() if given else _build(checkout)
        _check(binary, self.metadata.version)
        build_data["force_include"][str(binary)] = "evenkeel/bin/evenkeel"
        for licence in checkout.glob("LICENSE-*"):
            build_data["extra_metadata"][str(licence)] = licence.name
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")


def _build(checkout: Path) -> Path:
    if not shutil.which("cargo") or not (checkout / "Cargo.lock").is_file():
        raise SystemExit("building the engine needs cargo and the whole checkout; or set EVENKEEL_BIN to a built one")
    command = ["cargo", "build", "--release", "--locked", "--package", "evenkeel-cli", "--bin", "evenkeel"]
    messages = subprocess.check_output([*command, "--message-format=json-render-diagnostics"], cwd=checkout, text=True)
    *_, binary = filter(None, (json.loads(message).get("executable") for message in messages.splitlines()))
    return Path(binary)


def _check(binary: Path, release: str) -> None:
    try:
        printed = subprocess.check_output([binary, "--version"], text=True).strip()
    except (OSError, subprocess.CalledProcessError) as cause:
        raise SystemExit(f"cannot run the engine ({cause}); set EVENKEEL_BIN to one for this platform") from None
    if printed != f"evenkeel {release}":
        raise SystemExit(f"{binary} is {printed!r}, and this package is {release}; build both from one checkout")
