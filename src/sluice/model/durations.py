"""Lengths of time and instants, as people write and read them."""

import re
import time


def parse(text: str) -> int:
    """Seconds in `90s`, `45m` or `1h30m`. Raises ValueError for anything else, and for zero."""
    match = re.fullmatch(r"(?:(\d{1,4})h)?(?:(\d{1,6})m)?(?:(\d{1,7})s)?", text, re.ASCII)
    hours, minutes, seconds = map(int, match.groups("0")) if match else (0, 0, 0)
    if total := hours * 3600 + minutes * 60 + seconds:
        return total
    raise ValueError(f"{text!r} is not a duration; write it like 90s, 45m or 1h30m")


def elapsed(secs: float) -> str:
    """A running clock: `40s`, `3m00s`, `1h03m`."""
    minutes, seconds = divmod(max(0, int(secs)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def rough(secs: float) -> str:
    """An age or an estimate, where seconds stop mattering after the first minute."""
    return f"{int(secs) // 60}m" if 60 <= secs < 3600 else elapsed(secs)


def limit(secs: float) -> str:
    """A setting, exactly and with nothing to spare: `45m`, `1m30s`, `1h`."""
    minutes, seconds = divmod(int(secs), 60)
    hours, minutes = divmod(minutes, 60)
    text = ""
    for count, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")):
        if count:
            text += f"{count:02}{unit}" if text else f"{count}{unit}"
    return text or "0s"


def rfc3339(instant: float) -> str:
    """UTC, to the millisecond."""
    seconds, millis = divmod(round(instant * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{millis:03}Z"
