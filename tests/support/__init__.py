"""What the tests and the benchmarks share."""

import os
import sys
from pathlib import Path

from pallas_fix.probe.worker import OFFLINE

# Before anything imports JAX: without these, libtpu asks a cloud metadata server.
os.environ.update(OFFLINE)

ROOT = Path(__file__).resolve().parents[2]
TOOL = str(Path(sys.executable).with_name("pallas-fix"))
