"""Running a user's program: no shell, a time limit, and metrics from its last JSON line."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from typing import IO, Any

from snugnet.errors import SnugnetError, suggest

PLACEHOLDER = re.compile(r"\{([^\W\d][\w.-]*)\}")
SHELL_OPERATORS = {"|", "||", "&&", ";", "&", ">", ">>", "<", "2>", "2>&1"}
TAIL_BYTES = 2**20


class Program:
    """A command line with {placeholders}. A value stays within its argument, whatever it holds."""

    def __init__(self, template: str, names: Collection[str]) -> None:
        try:
            self._words = shlex.split(template)
        except ValueError as error:
            raise SnugnetError(f"The command cannot be split into arguments: {error}.") from None
        if not self._words:
            raise SnugnetError("The command is empty.")
        if operators := SHELL_OPERATORS.intersection(self._words):
            raise SnugnetError(
                f"The command runs without a shell, so {min(operators)} has no effect. Put it in a script."
            )
        self.placeholders = {name for word in self._words for name in PLACEHOLDER.findall(word)}
        for name in sorted(self.placeholders.difference(names)):
            raise SnugnetError(f"The command uses {{{name}}}, which has no value. {suggest(name, names)}")
        if not PLACEHOLDER.search(self._words[0]) and not shutil.which(self._words[0]):
            raise SnugnetError(f"There is no program {self._words[0]!r} that can be run.")

    def run(self, values: Mapping[str, Any], timeout: float) -> dict[str, Any]:
        def text(match: re.Match[str]) -> str:
            value = values[match[1]]
            return value if isinstance(value, str) else json.dumps(value, default=str)

        arguments = [PLACEHOLDER.sub(text, word) for word in self._words]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, start_new_session=True
            )
            try:
                status = process.wait(timeout)
            except subprocess.TimeoutExpired:
                raise SnugnetError(f"{shlex.join(arguments)} ran past its limit of {timeout:g} seconds.") from None
            finally:
                _kill_with_children(process)
            if status:
                complaint = _tail(errors)[-20:] or ["It printed no error."]
                raise SnugnetError("\n".join([*complaint[:-1], f"{complaint[-1]} (exit status {status})"]))
            for line in reversed(_tail(output)):
                with contextlib.suppress(ValueError):
                    if isinstance(metrics := json.loads(line), dict):
                        return metrics
        raise SnugnetError(f'{shlex.join(arguments)} printed no line of JSON, such as {{"accuracy": 93.1}}.')


def _tail(file: IO[bytes]) -> list[str]:
    file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
    return file.read().decode(errors="replace").strip().splitlines()


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
