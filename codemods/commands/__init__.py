"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import signal
import sys
import threading
from typing import Any

import click

from .. import __version__
from ..errors import PallasFixError
from .doctor import doctor
from .explain import explain
from .mend import check, fix, migrate
from .terminal import fail


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            # Unwind, so that workers are ended and a commit under way is undone.
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except PallasFixError as error:
            fail(str(error))
        except KeyboardInterrupt:
            fail("interrupted", 128 + signal.SIGINT)
        except MemoryError:
            fail("out of memory")
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except OSError as error:
            fail(f"{error.filename or 'input or output failed'}: {error.strerror}")
        except Exception as error:  # Status 1 would claim that a kernel is at fault.
            if {"-v", "--verbose"} & set(sys.argv):
                sys.excepthook(*sys.exc_info())
            fail(f"a bug in pallas-fix stopped the run (-v shows where): {error!r}")


@click.group(
    cls=_Commands,
    commands=[check, fix, migrate, explain, doctor],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="pallas-fix", message="%(prog)s %(version)s")
def main() -> None:
    """Mend JAX Pallas kernels that their target refuses, with no accelerator.

    Every edit is compiled by the real compiler and compared with the original's numerics.
    Except under --static, this runs your code.

    \b
    pallas-fix fix --dry-run qmm.py --entry 'qmm.py:run(uint8[128,256], uint8[256,128])'

    Exit status: 0 if no fault remains, 1 if one does, 2 if the job could not be done.
    """
