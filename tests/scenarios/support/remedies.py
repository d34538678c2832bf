"""Taking the remedy out of a stop's message, to run it as it is printed."""

import re
import shlex

from sources import last_line


def printed(pattern, stopped):
    """The part of the last message that matches. stopped is a process or a text."""
    message = stopped if isinstance(stopped, str) else last_line(stopped)
    found = re.search(pattern, message)
    assert found, message
    return found[0]


def printed_flag(flag, stopped):
    """The flag and its value, as arguments."""
    return shlex.split(printed(rf"{flag} [^\s;,]+", stopped))


def reset_as_printed(walcap, stopped, *flags):
    """With the connection flags of the run, which a message cannot repeat."""
    words = shlex.split(printed(r"walcap reset --node \d+", stopped))
    return walcap.call(*words[1:], *(["--state", walcap.state.dsn] if walcap.state else []), *flags)
