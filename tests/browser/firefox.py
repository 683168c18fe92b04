"""Lets Selenium drive Firefox through Marionette, Firefox's own protocol. Debian has no geckodriver."""

import contextlib
import json
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.daemon import PATIENCE_SECONDS, wait_until

COMMANDS = {
    "newSession": "NewSession",
    "get": "Navigate",
    "refresh": "Refresh",
    "getPageSource": "GetPageSource",
    "findElement": "FindElement",
    "findElements": "FindElements",
    "findChildElement": "FindElement",
    "findChildElements": "FindElements",
    "clickElement": "ElementClick",
    "sendKeysToElement": "ElementSendKeys",
    "getElementText": "GetElementText",
    "getElementTagName": "GetElementTagName",
    "getElementAttribute": "GetElementAttribute",
    "getElementProperty": "GetElementProperty",
    "getElementRect": "GetElementRect",
    "isElementEnabled": "IsElementEnabled",
    "isElementSelected": "IsElementSelected",
    "w3cExecuteScript": "ExecuteScript",
    "w3cExecuteScriptAsync": "ExecuteAsyncScript",
    "actions": "PerformActions",
    "setWindowRect": "SetWindowRect",
    "screenshot": "TakeScreenshot",
}


class Marionette:
    """Takes the place of Selenium's connection to a driver. A message is its length, a colon and JSON."""

    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rwb")
        self.receive()  # the greeting

    def receive(self) -> Any:
        length = b""
        while (digit := self.stream.read(1)).isdigit():
            length += digit
        return json.loads(self.stream.read(int(length)))

    def execute(self, command: str, parameters: dict[str, Any]) -> dict[str, Any]:
        if command == "newSession":
            parameters = parameters["capabilities"]["alwaysMatch"]
        elif command.startswith("findChild"):
            parameters["element"] = parameters["id"]
        message = json.dumps([0, 1, f"WebDriver:{COMMANDS[command]}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            return {"status": 500, "value": json.dumps({"value": error})}
        return result if isinstance(result, dict) and "value" in result else {"value": result}


@contextlib.contextmanager
def firefox(program: str, profile: Path, downloads: Path) -> Iterator[Marionette]:
    preferences = {
        "marionette.port": 0,
        "browser.download.dir": str(downloads),
        "browser.download.folderList": 2,
        "browser.download.alwaysOpenPanel": False,
        "network.proxy.type": 0,
        "network.dns.disabled": True,  # so that it calls no other host
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    port_file = profile / "MarionetteActivePort"
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", str(profile)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(wait_until(lambda: port_file.exists() and port_file.read_text()))
            with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
                yield Marionette(connection)
        finally:
            process.terminate()
