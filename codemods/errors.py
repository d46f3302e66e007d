"""The one exception that pallas-fix raises on purpose."""


class PallasFixError(Exception):
    """pallas-fix could not do its job. The message names what is wrong, and is fit for users."""


def unknown(kind: str, name: str, known: "list[str]") -> PallasFixError:
    """An error for a name that does not exist, with the likeliest intended one."""
    import difflib

    close = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return PallasFixError(f"unknown {kind} {name!r}. {hint}Choose from: {', '.join(known)}")
