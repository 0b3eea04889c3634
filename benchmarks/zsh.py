"""A real zsh with zsh-autosuggestions in a pseudo-terminal, in a home folder of its own."""

import shlex
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import platformdirs

from benchmarks.terminal import COMMAND, Terminal
from spa_core.shipping.shell import ShellFolder, lock_holder

_SHARED = ("/usr/share", "/usr/share/zsh/plugins", "/usr/local/share", "/opt/homebrew/share")
_PLACES = (Path(each, "zsh-autosuggestions/zsh-autosuggestions.zsh") for each in _SHARED)
PLUGIN = next(filter(Path.exists, _PLACES), None)
IS_INSTALLED = bool(PLUGIN and shutil.which("zsh"))
MISSING = "zsh and zsh-autosuggestions are not both installed"
HOOK = f'eval "$({shlex.join(COMMAND)} shell zsh)"'


def wait_for(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} never held")
        time.sleep(0.02)


class Zsh(Terminal):
    """Its prompt counts the prompts so far, and shows the last exit status."""

    prompts = 1

    @property
    def line(self) -> str:
        """What follows the newest prompt: the typed text, and the suggestion."""
        return self.text.rpartition(f"[{self.prompts} ")[2].partition("] ")[2].rstrip()

    def ready(self) -> float:
        return self.until(f"[{self.prompts} ", 30)

    def run(self, *lines: str) -> float:
        """Paste and enter each line. Returns the seconds from the last to its prompt."""
        for line in lines:
            self.ready()
            self.prompts += 1
            seconds = self.send(f"\x1b[200~{line}\x1b[201~\r").ready()
        return seconds


class Home:
    """Leaving the `with` block closes its shells and stops its server."""

    def __init__(self, path: Path) -> None:
        self.path, self.history = path, path / ".zsh_history"
        self.folder = ShellFolder(path / ".local/share/spa-tui/shell")
        self._shells: list[Zsh] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for shell in self._shells:
            shell.process.close(force=True)
        if self.folder.path.exists():
            with self.folder.server_stopped():
                self.folder.starting.touch()  # so that no worker starts another

    def configure(self, before: str = "", hook: str = HOOK, after: str = "") -> None:
        """Write .zshrc."""
        usual = "HISTFILE=~/.zsh_history HISTSIZE=1000 SAVEHIST=1000 PS1='[%1v %?] '; bindkey -e"
        count = "prompts=0; count() { psvar=($((++prompts))) }; precmd_functions+=(count)"
        lines = [usual, count, f"source {PLUGIN}", before, hook, after, ""]
        (self.path / ".zshrc").write_text("\n".join(lines), "utf-8")

    def open(self, **variables: str) -> Zsh:
        environment = {
            "HOME": str(self.path),
            "ZDOTDIR": str(self.path),
            "XDG_DATA_HOME": "",
            "XDG_CACHE_HOME": platformdirs.user_cache_dir(),  # the machine code is shared
            "LC_ALL": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        }
        command = ["sh", "-c", "cd && exec zsh -d"]
        self._shells.append(Zsh(command, environment | variables))
        return self._shells[-1]

    def server_process(self) -> int | None:
        """The id of the server's process, if one runs."""
        with suppress(FileNotFoundError), (self.folder.path / "lock").open("r+") as lock:
            return lock_holder(lock.fileno())
        return None

    def wait_for_server(self) -> None:
        wait_for(lambda: self.folder.socket.exists() and not self.folder.starting.exists())
