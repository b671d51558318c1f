"""The `evenkeel` command, which gives way to the bundled binary."""

import os
import sys

from evenkeel._engine import BUNDLED


def main() -> None:
    # EVENKEEL_BIN is not heeded, since it may name this very command.
    try:
        os.execv(BUNDLED, ["evenkeel", *sys.argv[1:]])
    except OSError as cause:
        sys.exit(
            f"cannot run {BUNDLED} ({cause.strerror}); install the wheel for this platform, in a folder that is not "
            "mounted noexec"
        )


if __name__ == "__main__":
    main()
