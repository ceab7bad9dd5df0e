"""Runs the Python examples of a page, in order: examples.py PAGE [FENCE].

Those fenced as `py`, not `python`, download a model.
What a line prints must be the comment at its end.
"""

import contextlib
import io
import re
import sys
from pathlib import Path


def run(page, fence="python"):
    code = "".join(re.findall(rf"^```{fence}\n(.*?)^```", page.read_text(), re.M | re.S))
    expected = re.findall(r"^ *print\(.*\)  # (.*)$", code, re.M)
    assert expected, f"{page} has no example that prints"
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(code, str(page), "exec"), {"__name__": "__main__"})
    assert output.getvalue().splitlines() == expected, output.getvalue()


if __name__ == "__main__":
    run(Path(sys.argv[1]), *sys.argv[2:])
