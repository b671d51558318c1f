"""Prints the features and public items that a release's published libraries have lost.

Usage: library.py RELEASED_WORKSPACE TODAYS_WORKSPACE ITEMS_PROGRAM
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Library:
    name: str
    workspace: Path
    doc_file: Path
    features: dict[str, list[str]]

    def public_features(self) -> list[str]:
        return sorted(name for name in self.features if not name.startswith("__"))

    def enabled_by(self, feature: str) -> set[str]:
        direct = [name for name in self.features[feature] if name in self.features]
        return {feature}.union(*map(self.enabled_by, direct))

    def document(self, features: list[str], label: str) -> Path:
        """Has rustdoc describe the crate, in a file that the next run leaves alone."""
        command = ["cargo", "doc", "--quiet", "--no-deps", "--lib", "-p", self.name]
        command += ["--no-default-features", "--features", ",".join(features)]
        rustdoc = Path(__file__).resolve().with_name("rustdoc-json")
        environment = os.environ | {"RUSTDOC": str(rustdoc)}
        if subprocess.call(command, cwd=self.workspace, env=environment):
            sys.exit(f"rustdoc failed on {self.name} in {self.workspace.resolve()}")
        return self.doc_file.replace(self.doc_file.with_suffix(f".{label}.json"))


def published_libraries(workspace: Path) -> dict[str, Library]:
    command = ["cargo", "metadata", "--format-version=1", "--no-deps"]
    metadata = json.loads(subprocess.check_output(command, cwd=workspace))
    docs = Path(metadata["target_directory"], "doc")
    return {
        package["name"]: Library(
            package["name"],
            workspace,
            docs / f"{target['name']}.json",
            package["features"],
        )
        for package in metadata["packages"]
        for target in package["targets"]
        if package["publish"] != [] and "lib" in target["kind"]
    }


def lost_features(released: Library, today: Library) -> list[str]:
    losses = []
    public = released.public_features()
    for feature in public:
        if feature not in today.features:
            losses.append(f"the feature {feature} is gone")
            continue
        lost = released.enabled_by(feature) - today.enabled_by(feature)
        losses += [f"{feature} no longer enables {it}" for it in public if it in lost]
    return losses


def is_kept(released: Library, today: Library, items_program: str) -> bool:
    losses = lost_features(released, today)
    for loss in losses:
        print(f"{released.name}: {loss}", flush=True)
    kept = not losses
    public = [name for name in released.public_features() if name in today.features]
    # With no feature too, since an item that has moved behind one is lost to some users.
    for features in [public, []] if public else [[]]:
        print(f"{released.name} with features {features}:", flush=True)
        files = released.document(features, "old"), today.document(features, "new")
        kept &= subprocess.call([items_program, *files]) == 0
    return kept


def main(released_workspace: str, todays_workspace: str, items_program: str) -> int:
    released = published_libraries(Path(released_workspace))
    today = published_libraries(Path(todays_workspace))
    if not released:
        sys.exit("the release has no published library")
    if gone := released.keys() - today.keys():
        sys.exit(f"no longer published: {', '.join(sorted(gone))}")
    kept = [is_kept(released[name], today[name], items_program) for name in released]
    return 0 if all(kept) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
