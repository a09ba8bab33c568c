"""Runs in the client pod: a custom.metrics.k8s.io server that relays the pods' own metrics to the autoscaler.

It serves only what the HorizontalPodAutoscaler controller requests, and stands in for prometheus-adapter.
"""

import http.server
import json
import ssl
import sys
import urllib.parse
import urllib.request
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from in_cluster import FILES_DIRECTORY, read_metric

API_VERSION = "custom.metrics.k8s.io/v1beta2"
SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")
POD_RESOURCE = {"name": "pods/tinct_utilisation", "namespaced": True, "kind": "MetricValueList", "verbs": ["get"]}


def list_pods(namespace, query):
    request = urllib.request.Request(
        f"https://kubernetes.default.svc/api/v1/namespaces/{namespace}/pods?{query}",
        headers={"Authorization": f"Bearer {(SERVICE_ACCOUNT_DIRECTORY / 'token').read_text()}"},
    )
    context = ssl.create_default_context(cafile=SERVICE_ACCOUNT_DIRECTORY / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the API server's self-signed certificate
    with urllib.request.urlopen(request, timeout=30, context=context) as response:
        return json.load(response)["items"]


def iterate_metric_values(namespace, metric_name, query):
    """Yield a MetricValue for each pod that matches the `labelSelector` in `query` and can be scraped."""
    for pod in list_pods(namespace, query):
        with suppress(KeyError, OSError):  # the pod has no address yet, or its port is closed
            [value] = read_metric([pod["status"]["podIP"]], metric_name, {})
            yield {
                "describedObject": {"kind": "Pod", "namespace": namespace, "name": pod["metadata"]["name"]},
                "metric": {"name": metric_name},
                "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
                "value": f"{round(value * 1000)}m",
            }


class MetricsHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        match url.path.removeprefix(f"/apis/{API_VERSION}").split("/")[1:]:
            case []:
                body = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API_VERSION}
                body["resources"] = [POD_RESOURCE]
            case ["namespaces", namespace, "pods", _, metric_name]:
                items = list(iterate_metric_values(namespace, metric_name, url.query))
                body = {"apiVersion": API_VERSION, "kind": "MetricValueList", "items": items}
            case _:
                self.send_error(404)
                return
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(content)


def main(port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FILES_DIRECTORY / "tls.crt", FILES_DIRECTORY / "tls.key")
    server = http.server.ThreadingHTTPServer(("", int(port)), MetricsHandler)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
