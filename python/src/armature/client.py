from __future__ import annotations

import json
import os
import sqlite3
import sys
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from . import tools
from .channel import Channel
from .connection import ArmatureError, Connection
from .presence import LAUNCHING, script_at
from .world import World

DEFAULT_URLS = {"hostUrl": "http://127.0.0.1:7310", "apiUrl": "http://127.0.0.1:7311"}


def _host_runs(home: Path) -> bool:
    """Whether a host holds the home's lock. Another program may now have the ports that a crash left in host.json."""
    if not ((home / "host.json").exists() and (home / "host.lock").exists()):
        return False
    with closing(sqlite3.connect(home / "host.lock", timeout=0)) as lock:
        try:
            lock.execute("SELECT count(*) FROM sqlite_master")
        except sqlite3.OperationalError:
            return True
    return False


def _default_home() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/armature"
    elif sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"]) / "armature/Data"
    else:
        return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "armature"


class Threads:
    def __init__(self, api: tools.ApiTools) -> None:
        self._api = api
        self.create = api.create_thread

    def send(self, thread_id: str, text: str) -> tools.ApiSendMessage:
        return self._api.send_message(thread_id=thread_id, text=text)

    def get(self, thread_id: str) -> tools.GetThread:
        return self._api.get_thread(thread_id=thread_id)

    def events(self, thread_id: str, since: int = 0) -> tools.ThreadEvents:
        return self._api.thread_events(thread_id=thread_id, since=since)

    def kill(self, thread_id: str) -> None:
        self._api.kill_process(pid=f"thread:{thread_id}")


class CommandAGI:
    """A client of one host. Every failure is an ArmatureError.

    The defaults are COMMANDAGI_API_KEY, COMMANDAGI_BASE_URL and then the host on this computer, COMMANDAGI_CREDENTIAL
    and ARMATURE_HOME. `api` has a method for each tool of the API endpoint, which takes the key. `host` has one for
    each of the host endpoint, which takes the credential.

    The worlds that it launches close when this process ends, unless `keep_worlds` is set.
    """

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        credential: str | None = None,
        home: str | os.PathLike[str] | None = None,
        keep_worlds: bool = False,
    ) -> None:
        self._secrets = {
            "COMMANDAGI_API_KEY": api_key or os.environ.get("COMMANDAGI_API_KEY", ""),
            "COMMANDAGI_CREDENTIAL": credential or os.environ.get("COMMANDAGI_CREDENTIAL", ""),
        }
        self._base_url = base_url or os.environ.get("COMMANDAGI_BASE_URL")
        self._home = Path(home or os.environ.get("ARMATURE_HOME") or _default_home())
        self._keep_worlds = keep_worlds
        self.api = tools.ApiTools(lambda tool, arguments: self._send(self._api_endpoint, tool, arguments))
        self.host = tools.HostTools(lambda tool, arguments: self._send(self._host_endpoint, tool, arguments))
        self.threads = Threads(self.api)

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None, /, **more: Any) -> Any:
        """Any tool, with its arguments under their own names. It uses the API endpoint if that has the tool."""
        endpoint = self._host_endpoint if tool in tools.HOST_ONLY else self._api_endpoint
        return self._send(endpoint, tool, {**(arguments or {}), **more})

    def launch(self, world: str, *, seed: int | None = None, args: dict[str, Any] | None = None) -> World:
        return World(self.call, self.api.launch(world=world, seed=seed, args=args))

    def trials(self, world: str, *, pictures: bool = False, **arguments: Any) -> dict[str, Any]:
        """Takes what `api.sim_trials` does, and waits however long they take. An interrupt cancels them."""
        result = self.api.sim_trials(world=world, pictures=pictures, **arguments)
        try:
            while result["status"] == "running":
                result = self.api.get_trials(id=result["id"], wait=True, pictures=pictures)
        except KeyboardInterrupt:
            self.api.cancel_trials(id=result["id"])
            raise
        return result

    def open_channel(self, unit: str, *, host: str | None = None) -> Channel:
        """A unit of this computer, or by way of `host_call`, of a paired `host`. It stops if this process dies."""
        endpoint = self._host_endpoint() if host is None else self._api_endpoint()
        connection, presence = endpoint.register_client(uuid.uuid4().hex)

        def call_remote(tool: str, given: Mapping[str, Any]) -> Any:
            return connection.call("host_call", {"host": host, "tool": tool, "arguments": given})

        with ExitStack() as stack:
            stack.enter_context(presence)
            channel = Channel(connection.call, unit, connection) if host is None else Channel(call_remote, unit)
            channel.resources.enter_context(stack.pop_all())
            return channel

    def _send(self, endpoint: Callable[[], Connection], tool: str, arguments: Mapping[str, Any]) -> Any:
        if tool not in LAUNCHING or self._keep_worlds:
            return endpoint().call(tool, arguments)
        key = (endpoint.__name__, self._base_url, self._home, *self._secrets.values())
        return endpoint().call(tool, arguments, script_at(key, endpoint))

    def _api_endpoint(self) -> Connection:
        return Connection(self._base_url or self._local_url("apiUrl"), self._secret("COMMANDAGI_API_KEY"))

    def _host_endpoint(self) -> Connection:
        return Connection(self._local_url("hostUrl"), self._secret("COMMANDAGI_CREDENTIAL"))

    def _secret(self, variable: str) -> str:
        if secret := (self._secrets[variable] or "").strip():
            return secret
        raise ArmatureError("unauthenticated", f"This needs {variable}. `armature principal add NAME` prints one.")

    def _local_url(self, field: str) -> str:
        if not _host_runs(self._home):
            return DEFAULT_URLS[field]
        return str(json.loads((self._home / "host.json").read_bytes())[field])
