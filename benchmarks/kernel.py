"""`snugnet.demosaic` in turn with another installation's, such as an earlier release on its own Python.

python benchmarks/kernel.py OTHER_PYTHON [NAME=VALUE]...

Each NAME=VALUE is set for both, as in SNUGNET_INSTRUCTIONS=avx2. A ratio is the median over rounds of the
other's time over this one's.
"""

import os
import subprocess
import sys
import time

import frames
import numpy as np
import records

import snugnet

SIZES = {"1080p": (1080, 1920), "24 MP": (4000, 6000)}
MODELS = ("fast", "default", "best")
SECONDS_A_CASE, LEAST_ROUNDS = 4, 5


def serve():
    """Times one call for each line of input."""
    mosaics = {size: frames.frame(*shape) for size, shape in SIZES.items()}
    levels = {"black": frames.BLACK, "white": frames.WHITE, "gains": frames.GAINS}
    for line in sys.stdin:
        model, size, threads = line.strip().split(",")
        began = time.perf_counter()
        snugnet.demosaic(mosaics[size], "RGGB", model=model, threads=int(threads), **levels)
        print(time.perf_counter() - began, flush=True)


def in_turn(servers, case):
    def one_round():
        for server in servers:
            print(*case, sep=",", file=server.stdin, flush=True)
            yield float(server.stdout.readline())

    list(one_round())  # compiles
    rounds = []
    while len(rounds) < LEAST_ROUNDS or np.sum(rounds) < SECONDS_A_CASE:
        rounds.append(list(one_round()))
    ours, theirs = np.transpose(rounds)
    return f"{np.median(theirs / ours):.2f} ({1000 * np.median(ours):.1f} ms)"


def main(other, *settings):
    environment = os.environ | dict(setting.split("=", 1) for setting in settings)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    with (
        subprocess.Popen([sys.executable, __file__, "--serve"], **pipes) as ours,
        subprocess.Popen([other, __file__, "--serve"], **pipes) as theirs,
    ):
        cases = [(size, threads) for threads in (2, 1) for size in SIZES]
        rows = [[model, *(in_turn((ours, theirs), (model, *case)) for case in cases)] for model in MODELS]
    records.print_table(["times as fast (threads)", *(f"{size} ({threads})" for size, threads in cases)], rows)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
