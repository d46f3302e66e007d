"""Rewrites the fixtures' `.after.py` files and `docs/rules.md`. Read the diff before you commit it.

python -m tests.regenerate [RULE ...]
"""

import sys
import tempfile

from pallas_fix.engine.workers import Pool

from .support import ROOT, fixtures, reference

if __name__ == "__main__":
    with Pool() as pool, tempfile.TemporaryDirectory() as folder:
        for fixture in fixtures.applicable("mended"):
            if fixture.rule in (sys.argv[1:] or [fixture.rule]):
                mended = fixtures.mend(fixture.path.read_bytes(), folder, pool, **fixture.options)
                fixture.after.write_bytes(mended.data)
                print(fixture, *(finding.status for finding in mended.outcome.findings))
    (ROOT / "docs" / "rules.md").write_text(reference.page())
