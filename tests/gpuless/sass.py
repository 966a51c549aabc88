"""Count the machine instructions in a kernel's hottest loop."""

import re
import subprocess
import tempfile
from collections import Counter
from importlib.metadata import files
from pathlib import Path


def instructions(report):
    """(address, text) for each instruction of a kernel that `nvrtc.compile_kernel` built."""
    (tool,) = (f.locate() for f in files("nvidia-cuda-nvdisasm") if f.name == "nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cubin").write_bytes(report.cubin)
        listing = subprocess.check_output([tool, "-c", Path(folder, "k.cubin")], text=True)
    own = listing.split(f".text.{report.symbol}:")[1].split("//--------------------- .")[0]
    places = re.findall(r"^(\.L_x_\d+):\s+(?:\.L_x_\d+:\s+)*/\*([0-9a-f]+)\*/", own, re.MULTILINE)
    for label, address in places:
        own = own.replace(f"`({label})", f"0x{address}")
    return [
        (int(at, 16), text) for at, text in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", own)
    ]


def hottest_loop(report, *, usual_path=False):
    """Opcodes of the innermost loop with the most multiply-adds.

    With `usual_path`, what a forward branch inside the loop can jump over is left out.
    """
    code = instructions(report)
    targets = ((at, re.search(r"BRA.* 0x([0-9a-f]+)$", text)) for at, text in code)
    jumps = [(at, int(target[1], 16)) for at, target in targets if target]
    loops = [(to, at) for at, to in jumps if to < at]
    bodies = []
    for first, last in loops:
        if any(first <= a and b <= last and (a, b) != (first, last) for a, b in loops):
            continue
        skipped = [(at, to) for at, to in jumps if usual_path and first <= at < to <= last]
        bodies.append(
            Counter(
                re.sub(r"^@\S+ ", "", text).split()[0].split(".")[0]
                for at, text in code
                if first <= at <= last and not any(a < at < b for a, b in skipped)
            )
        )
    return max(bodies, key=lambda body: body["FFMA"] + body["DFMA"])
