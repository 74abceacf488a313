"""Times as the APIs print them: RFC 3339, in UTC."""

import time
from functools import lru_cache


@lru_cache(maxsize=4096)
def format_second(seconds: int) -> str:
    """The date and time of day, with no zone yet."""
    return "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*time.gmtime(seconds))


@lru_cache(maxsize=16)
def format_time(milliseconds: int) -> str:
    return f"{format_second(milliseconds // 1000)}.{milliseconds % 1000:03}Z"
