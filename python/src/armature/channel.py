from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from . import tools
from .caller import Call
from .connection import ArmatureError, Connection


class Channel:
    """A channel to one unit. Leaving `with` stops the unit and closes the channel; an arm holds its pose."""

    def __init__(self, call: Call, unit: str, endpoint: Connection | None = None) -> None:
        #: The host endpoint that has its sockets. A paired host's unit has none.
        self.endpoint = endpoint
        self._tools = tools.HostTools(call)
        self.id: str = self._tools.open_channel(unit=unit)["channel"]
        #: Closed by `close`, in reverse order.
        self.resources = ExitStack()

    def arm(self, ttl: float | None = None) -> tools.Arm:
        return self._tools.arm(channel=self.id, ttl=ttl)

    def send(self, **command: Any) -> dict[str, Any]:
        """Runs one motion to its end, such as send(home=True) or send(joints={"shoulder_pan": 0.3}).

        send(stream={…}) only sets the newest targets, and returns at once.
        """
        result = self._tools.send_command(channel=self.id, command=command)
        # A call returns after 45 s, and a slow motion goes on.
        while result["state"] == "running" and "stream" not in command:
            result = self.read(wait=True)
            if result["state"] not in ("running", "armed") and not command.get("relax"):
                raise ArmatureError("wrong_state", "The motion was stopped. See the events in details.", result)
        return result

    def run(self, code: str | None = None, **options: Any) -> Any:
        """Runs a program to its end, and returns its value. It takes what `host.run_program` does."""
        started = self._tools.run_program(channel=self.id, code=code, **options)
        if "runId" not in started:
            return started
        while (run := self.read(wait=True)["run"])["status"] == "running":
            pass
        if run["status"] != "done":
            raise ArmatureError(run["error"]["code"], run["error"]["message"], run)
        return run.get("value")

    def read(self, *, since: int | None = None, wait: bool | float = False) -> dict[str, Any]:
        return self._tools.read_channel(channel=self.id, since=since, wait=wait)

    def stop(self) -> None:
        self._tools.stop(channel=self.id)

    def close(self) -> None:
        with self.resources:
            self._tools.close_channel(channel=self.id)

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
