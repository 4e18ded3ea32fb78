"""python -m benchmarks NAME [--json]: each measures gpufleet and a baseline side by side."""

import argparse
import json
from importlib import import_module
from pathlib import Path

NAMES = sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py"))

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="A ratio above 1 means that ours is better.")
parser.add_argument("name", choices=NAMES)
parser.add_argument("--json", action="store_true")
arguments = parser.parse_args()
result = import_module(f"benchmarks.{arguments.name}").run()


def show(value: object) -> str:
    if isinstance(value, dict):
        return "  ".join(f"{key} {show(part):7}" for key, part in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)


width = max(map(len, result))
print(json.dumps(result) if arguments.json else "\n".join(f"{key:{width}}  {show(result[key])}" for key in result))
