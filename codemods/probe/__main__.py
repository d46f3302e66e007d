"""Starts a worker: `python -P path/to/probe/__main__.py TEMPORARY_FOLDER`.

The package is loaded by its path, because pallas-fix need not be installed in this environment.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    init = Path(__file__).parents[1] / "__init__.py"
    spec = importlib.util.spec_from_file_location("_pallas_fix_probe", init)
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{spec.name}.probe.worker").main(sys.argv.pop())
