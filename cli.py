"""Runs pallas-fix from a checkout: `python cli.py check kernel.py`."""

from codemods.commands import main

if __name__ == "__main__":
    main(prog_name="pallas-fix")
