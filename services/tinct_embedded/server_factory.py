"""Creates the service that `tinct serve` runs: one backend, a gateway to remote backends, or all five together."""

from collections.abc import Callable

from tinct.rpc.backend_clients import FeatureClient, PortraitClient, SelectorClient, TransferClient
from tinct.rpc.service_proxy import MAX_TIMEOUT_SECONDS, ProxyPolicy
from tinct.rpc.tls import Tls
from tinct.runtime.environment import get_thread_count
from tinct.server.lifecycle import ServiceRegistration
from tinct.server.settings import Settings
from tinct_embedded import backend_factory
from tinct_embedded.lazy_backends import LazyBackends, LazyFeature, LazyPortrait, LazySelector, LazyTransfer
from tinct_gateway.channel_options import build_failover_options
from tinct_gateway.routing import Route
from tinct_gateway.service import GatewayService

IO_BOUND_WORKER_COUNT = 64  # for a service whose calls mostly wait for another process


def create_warm_service(name: str, settings: Settings) -> ServiceRegistration:
    """Return the service called `name`, or "all", with its models loaded and its kernels compiled."""
    if name == "gateway":
        return _register_remote_gateway(settings)
    worker_count = get_thread_count() + 1  # one worker may be sending its response
    backends = _create_local_backends(settings)
    if name == "all":
        backends.feature.get_service().warm_up()
        backends.selector.get_service().warm_up()
        backends.transfer.get_service().warm_up()
        if settings.collections:  # looks need no portrait models
            backends.portrait.get_service().warm_up()
        gateway = backends.create_gateway(settings.track)
        return ServiceRegistration("gateway", gateway, worker_count, backends.selector.get_service().catalog_versions)
    backend: LazyFeature | LazySelector | LazyTransfer | LazyPortrait = getattr(backends, name)
    service = backend.get_service()
    service.warm_up()
    if name == "feature" and settings.triton_target:
        worker_count = IO_BOUND_WORKER_COUNT
    catalog_versions = backend.get_service().catalog_versions if isinstance(backend, LazySelector) else ()
    return ServiceRegistration(name, service, worker_count, catalog_versions)


def _create_local_backends(settings: Settings) -> LazyBackends:
    limits, triton_tls = settings.limits, settings.tls if settings.triton_tls else None
    return LazyBackends(
        LazyFeature(
            lambda: backend_factory.create_feature_backend(
                settings.encoder, limits, triton_target=settings.triton_target, tls=triton_tls
            )
        ),
        LazySelector(lambda: backend_factory.create_selector_backend(settings.catalog)),
        LazyTransfer(lambda: backend_factory.create_transfer_backend(limits)),
        LazyPortrait(
            lambda: backend_factory.create_portrait_backend(
                settings.collections, settings.landmarks, limits, allow_explain=settings.allow_explain
            )
        ),
    )


def _register_remote_gateway(settings: Settings) -> ServiceRegistration:
    gateway = GatewayService(
        _create_remote_route("feature", FeatureClient, settings, settings.feature_timeout_seconds),
        _create_remote_route("selector", SelectorClient, settings),
        _create_remote_route("transfer", TransferClient, settings),
        _create_remote_route("portrait", PortraitClient, settings),
        settings.track,
    )
    routes = gateway.feature, gateway.selector, gateway.transfer, gateway.portrait
    ejections = {route.name: route.canary_breaker.is_open for route in routes if route.canary}
    return ServiceRegistration("gateway", gateway, IO_BOUND_WORKER_COUNT, canary_ejections=ejections)


def _create_remote_route[Backend](
    name: str,
    create_client: Callable[[str, Tls | None, ProxyPolicy], Backend],
    settings: Settings,
    timeout_seconds: float | None = None,
) -> Route[Backend]:
    """Return the route that TINCT_<NAME>_TARGET, _CANARY_TARGET and _CANARY_WEIGHT describe."""
    stable_target, canary_target, weight = (
        getattr(settings, f"{name}_{suffix}") for suffix in ("target", "canary_target", "canary_weight")
    )

    def create_track_client(target: str, timeout_seconds: float | None, *, ejects_outliers: bool = True) -> Backend:
        options = build_failover_options(settings.backend_ping_timeout_seconds, ejects_outliers=ejects_outliers)
        return create_client(target, settings.tls, ProxyPolicy(options, timeout_seconds))

    # Any timeout limits the canary to half of the remaining time, which leaves the rest for the stable track.
    canary = create_track_client(canary_target, timeout_seconds or MAX_TIMEOUT_SECONDS) if canary_target else None
    all_replicas = create_track_client(stable_target, timeout_seconds, ejects_outliers=False)
    return Route(name, create_track_client(stable_target, timeout_seconds), canary, weight, all_replicas)
