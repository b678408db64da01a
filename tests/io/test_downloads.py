"""Downloads, from a local server."""

import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from uqdyn.io import downloads
from uqdyn.io.downloads import DSMTS_FILE, RemoteFile, download_file

CONTENT = b"numbers"


@pytest.fixture(autouse=True)
def user_agents(tmp_path, monkeypatch):
    """Replace the registry with one on a local server, and yield each request's User-Agent."""
    received = []

    class RecordingHandler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

        def do_GET(self):
            received.append(self.headers["User-Agent"])
            super().do_GET()

    (tmp_path / "served").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        host = f"http://127.0.0.1:{server.server_port}"
        registry = {
            "a/valid": RemoteFile(f"{host}/served", hashlib.sha256(CONTENT).hexdigest()),
            "a/corrupt": RemoteFile(f"{host}/served", "0" * 64),
            "a/absent": RemoteFile(f"{host}/absent", None),
            DSMTS_FILE: RemoteFile(f"{host}/served", None),
        }
        monkeypatch.setattr(downloads, "REGISTRY", registry)
        monkeypatch.setenv("UQDYN_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield received
        server.shutdown()


@pytest.mark.parametrize("name", ["a/valid", DSMTS_FILE])
def test_file_is_requested_once_with_uqdyn_user_agent(name, user_agents, tmp_path):
    assert download_file(name) == download_file(name) == tmp_path / "data" / name
    assert downloads.get_data_path(name).read_bytes() == CONTENT
    (user_agent,) = user_agents
    assert user_agent.startswith("uqdyn/")


@pytest.mark.parametrize(("name", "message"), [("a/corrupt", "SHA256"), ("a/absent", "404")])
def test_failed_download_leaves_no_file(name, message, tmp_path):
    with pytest.raises(SystemExit, match=f"Couldn't download {name}: .*{message}"):
        downloads.main([name])
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]


def test_dsmts_is_downloaded_only_by_name(capsys):
    del downloads.REGISTRY["a/corrupt"], downloads.REGISTRY["a/absent"]
    downloads.main([])
    assert downloads.get_data_path("a/valid").exists()
    assert not downloads.get_data_path(DSMTS_FILE).exists()
    downloads.main([DSMTS_FILE])
    assert f'DSMTS="{downloads.get_data_path(DSMTS_FILE)}"' in capsys.readouterr().out
