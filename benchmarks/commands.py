"""The `snugnet` command, as a user runs it."""

import json
import subprocess
import sys


def snugnet_json(*words):
    command = [sys.executable, "-m", "snugnet", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
