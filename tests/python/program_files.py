"""The committed programs, changed without PyTorch."""

import contextlib
import json
import zipfile
from pathlib import Path

FILES = Path(__file__).parents[1] / "programs/files"


@contextlib.contextmanager
def edited(name, path):
    """Gives the JSON of NAME.pt2, and then writes the program with the changes to `path`."""
    with zipfile.ZipFile(FILES / f"{name}.pt2") as old, zipfile.ZipFile(path, "w") as new:
        member = f"{name}/models/model.json"
        model = json.loads(old.read(member))
        yield model
        for each in old.namelist():
            new.writestr(each, json.dumps(model) if each == member else old.read(each))
