"""opyard inside PyTorch: an eager device beside the CPU, and torch.compile beside Inductor."""

import functools
import sys
import tempfile
from pathlib import Path

from measuring import Comparison, Measure, output_of
from model_rows import SIDES, Model

MODELS = ("minilm", "resnet18")


def for_model(model: Model) -> list[Comparison]:
    def compilation(side: str, cache: str | None = None) -> float:
        with tempfile.TemporaryDirectory() as empty:
            command = (sys.executable, SIDES, "compile_once", model.folder, side)
            variables = model.variables | {"TORCHINDUCTOR_CACHE_DIR": cache or empty}
            return float(output_of(*command, **variables).stdout)

    cache = str(model.place / "inductor")
    fill_cache = functools.cache(lambda: compilation("inductor_frozen", cache))

    def cached_compilation() -> float:
        fill_cache()
        return compilation("inductor_frozen", cache)

    name = f"torch/{model.place.name}"
    timings = [
        Comparison(
            f"{name}/{weights}/{threads}t",
            functools.partial(model.peer_time, f"compiled_{weights}", threads),
            functools.partial(model.peer_time, f"inductor_{weights}", threads),
            f"Inductor with {weights} weights",
            1,
            rounds=7,
        )
        for weights in ("frozen", "live")
        for threads in (1, 2)
    ]
    peers: list[tuple[str, Measure, str, float]] = [
        ("cold", lambda: compilation("inductor_frozen"), "Inductor with empty caches", 0.25),
        ("warm", cached_compilation, "Inductor with the model in its caches", 1),
    ]
    ours = functools.partial(compilation, "compiled_frozen")
    return timings + [
        Comparison(f"{name}/compile/{label}", ours, peer, against, target, rounds=3)
        for label, peer, against, target in peers
    ]


def comparisons(opyard: Path, cache: Path) -> list[Comparison]:
    return [each for name in MODELS for each in for_model(Model(opyard, cache / name))]
