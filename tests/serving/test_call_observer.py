"""What a server logs about a failed call, and what it tells the caller."""

import json

import pytest

from tinct.errors import Reason, TinctError
from tinct.rpc.call_context import REQUEST_ID_KEY, CallContext
from tinct.server.settings import Settings
from tinct.server.telemetry.call_observer import CallObserver


@pytest.mark.parametrize("reason", [Reason.MODEL_MISSING, Reason.FILE_UNUSABLE])
def test_server_path_is_logged_and_not_returned(reason, capsys, monkeypatch):
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)  # both would outlive the test
    monkeypatch.setattr("logging.captureWarnings", lambda _: None)
    observer, call = CallObserver("portrait", Settings()), CallContext(metadata={REQUEST_ID_KEY: "abc"})
    with pytest.raises(TinctError, match="request abc") as raised, observer.observe_call("Restyle", call):
        raise TinctError(reason, "/srv/models/model.dat is damaged")
    assert (raised.value.reason, "/srv" in raised.value.message) == (reason, False)
    assert json.loads(capsys.readouterr().err)["error"] == "/srv/models/model.dat is damaged"
