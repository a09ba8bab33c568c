"""Every setting of a server. Each is the variable TINCT_<NAME>; docs/serving.md describes them."""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, DirectoryPath, Field, FilePath, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tinct.errors import TinctError, create_field_error
from tinct.photo import Limits
from tinct.rpc.method_descriptors import BACKENDS
from tinct.rpc.request_validation import MAX_FILE_BYTES
from tinct.rpc.tls import Tls
from tinct.server.request_cost import PIXEL_BUDGET

ENV_PREFIX = "TINCT_"
MIN_TYPO_SIMILARITY = 0.87  # the difflib ratio from which an unknown variable counts as a misspelt setting
MAX_FIELD_BYTES = 1 << 20  # the allowance for all fields of a request except its photos


def _validate_address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError("it must be HOST:PORT")
    return text


def _validate_target(text: str) -> str:
    if not re.fullmatch(r"(dns:(//[^/\s]*/)?)?[^/\s]+:\d{1,5}|unix:\S+", text):
        raise ValueError("it must be HOST:PORT, dns:///HOST:PORT, ipv4:IP:PORT,IP:PORT or unix:PATH")
    return text


def _validate_ca_file(path: Path) -> Path:
    try:
        Tls(ca=path).validate_files()
    except OSError as error:
        raise ValueError("it contains no readable PEM certificate") from error
    return path


def _split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


Address = Annotated[str, AfterValidator(_validate_address)]
Target = Annotated[str, AfterValidator(_validate_target)]
CaFile = Annotated[FilePath, AfterValidator(_validate_ca_file)]
Percent = Annotated[float, Field(ge=0, le=100)]
Seconds = Annotated[float, Field(ge=0, le=86_400)]
PositiveSeconds = Annotated[float, Field(gt=0, le=86_400)]


class Settings(BaseSettings):
    """One class serves all five services, so that they can share one environment."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)

    listen: Address | None = None
    health_listen: Address | None = None
    metrics_listen: Address | None = None
    track: Literal["stable", "canary"] = "stable"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    otlp_endpoint: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None

    threads: PositiveInt | None = None
    workers: PositiveInt | None = None
    queue: pydantic.NonNegativeInt = 32
    pixel_budget: PositiveInt = PIXEL_BUDGET
    max_bytes: Annotated[int, Field(gt=0, le=MAX_FILE_BYTES)] = Limits().max_bytes
    max_pixels: Annotated[int, Field(gt=0, le=500_000_000)] = Limits().max_pixels  # its TIFF must fit a message

    default_deadline_seconds: PositiveSeconds = 60
    shutdown_delay_seconds: Seconds = 2
    drain_seconds: Seconds = 60
    max_connection_age_seconds: PositiveSeconds = 5

    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_client_ca: CaFile | None = None
    tls_ca: CaFile | None = None
    tls_server_name: str | None = None

    backend_ping_timeout_seconds: PositiveSeconds = 1.5
    feature_target: Target = "127.0.0.1:50052"
    feature_canary_target: Target | None = None
    feature_canary_weight: Percent = 0
    feature_timeout_seconds: PositiveSeconds = 10
    selector_target: Target = "127.0.0.1:50053"
    selector_canary_target: Target | None = None
    selector_canary_weight: Percent = 0
    transfer_target: Target = "127.0.0.1:50054"
    transfer_canary_target: Target | None = None
    transfer_canary_weight: Percent = 0
    portrait_target: Target = "127.0.0.1:50055"
    portrait_canary_target: Target | None = None
    portrait_canary_weight: Percent = 0

    models_dir: Path | None = None  # read by tinct.runtime.environment
    encoder: FilePath | None = None
    triton_target: Target | None = None
    triton_tls: bool = True
    catalog: Annotated[list[FilePath], NoDecode, BeforeValidator(_split_commas)] = []
    collections: DirectoryPath | None = None
    landmarks: Literal["dlib", "mediapipe"] = "dlib"
    allow_explain: bool = False

    @classmethod
    def from_environment(cls, **options: Any) -> Self:
        """Return the environment's settings, overridden by the options that are given. An error names its variable."""
        known_variables = [_get_variable_name(name) for name in cls.model_fields]
        for name in os.environ.keys() - known_variables:
            if name.startswith(ENV_PREFIX) and (
                close_matches := difflib.get_close_matches(name, known_variables, 1, MIN_TYPO_SIMILARITY)
            ):
                raise create_field_error(name, f"is not a setting; did you mean {close_matches[0]}?")
        try:
            settings = cls(**{name: value for name, value in options.items() if value is not None})
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
            explanation = error["msg"].removeprefix("Value error, ").replace("Input", "it").replace("Path", "it")
            raise _create_setting_error(str(error["loc"][0]), f"cannot be '{error['input']}': {explanation}") from None
        settings._check_dependencies()
        return settings

    @property
    def limits(self) -> Limits:
        """The size limits of a photo."""
        return Limits(self.max_bytes, self.max_pixels)

    @property
    def tls(self) -> Tls | None:
        """The TLS configuration for outgoing calls."""
        return Tls(self.tls_ca, self.tls_cert, self.tls_key, self.tls_server_name) if self.tls_ca else None

    @property
    def server_tls(self) -> Tls | None:
        """The TLS configuration for incoming calls."""
        return Tls(self.tls_client_ca, self.tls_cert, self.tls_key) if self.tls_cert else None

    def get_max_request_bytes(self, *, is_public: bool) -> int:
        """Return the size limit of a request: two photos and its fields. A backend also receives a shortlist."""
        return 2 * self.max_bytes + MAX_FIELD_BYTES * (1 if is_public else 2)

    def _check_dependencies(self) -> None:
        dependencies = [("tls_cert", "tls_key"), ("tls_key", "tls_cert"), ("tls_client_ca", "tls_cert")]
        dependencies += [("tls_server_name", "tls_ca")]
        dependencies += [(f"{backend}_canary_weight", f"{backend}_canary_target") for backend in BACKENDS]
        for name, required_name in dependencies:
            if getattr(self, name) and not getattr(self, required_name):
                raise _create_setting_error(name, f"needs {_get_variable_name(required_name)}")
        if self.tls_cert:
            try:
                Tls(cert=self.tls_cert, key=self.tls_key).validate_files()
            except OSError as error:
                raise _create_setting_error(
                    "tls_cert", "and TINCT_TLS_KEY must be a PEM certificate and its unencrypted key"
                ) from error


def _get_variable_name(name: str) -> str:
    return ENV_PREFIX + name.upper()


def _create_setting_error(name: str, message: str) -> TinctError:
    return create_field_error(_get_variable_name(name), message)
