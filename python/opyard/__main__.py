"""The `opyard` command: runs the program that the package holds."""

import os
import signal
import sys
from pathlib import Path

from opyard._plugins import installed_plugins


def main() -> None:
    program = Path(__file__).parent / "bin" / "opyard"
    found = "".join(f"{name}={path}\n" for name, path in installed_plugins().items())
    given = os.environ.get("OPYARD_INSTALLED_PLUGINS", "")
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    variables = os.environ | {"OPYARD_INSTALLED_PLUGINS": f"{given}\n{found}"}
    if sys.executable:
        variables["OPYARD_PACKAGE_PYTHON"] = sys.executable  # the one that --torch audits
    os.execve(program, ["opyard", *sys.argv[1:]], variables)


if __name__ == "__main__":
    main()
