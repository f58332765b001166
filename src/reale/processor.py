"""Which processor this is."""

import platform
import re
from pathlib import Path


def processor_name() -> str:
    description = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", description.read_text()) if description.exists() else None
    return match[1] if match else platform.processor() or platform.machine()
