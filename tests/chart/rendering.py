"""Rendering of the chart with Helm, and accessors for the rendered resources."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.support.server_processes import install_program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/tinct"
ALL_FEATURE_OPTIONS = ("--values", CHART / "values-gpu.yaml", "--values", Path(__file__).with_name("every-option.yaml"))


class RenderError(Exception):
    """`helm template` rejected the values."""


def render_chart(*options, release="tinct", **values):
    """Return the resources by "Kind/name"."""
    command = [install_program("helm"), "template", release, CHART, "--namespace=photos", *options, "--values=-"]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if result.returncode:
        raise RenderError(result.stderr)
    resources = [resource for resource in yaml.safe_load_all(result.stdout) if resource]
    by_name = {f"{resource['kind']}/{resource['metadata']['name']}": resource for resource in resources}
    assert len(by_name) == len(resources)
    return by_name


def filter_by_kind(resources, *kinds):
    return {resource["metadata"]["name"]: resource for resource in resources.values() if resource["kind"] in kinds}


def get_pod_template(resource):
    return resource["spec"].get("template", resource)


def get_container(resource):
    [container] = get_pod_template(resource)["spec"]["containers"]
    return container


def get_environment(resource):
    return {variable["name"]: variable["value"] for variable in get_container(resource)["env"]}


def select_workloads(resources, labels):
    """Return the names of the Deployments, Jobs and Pods whose pods match `labels`."""
    workloads = filter_by_kind(resources, "Deployment", "Job", "Pod")
    return {
        name
        for name, workload in workloads.items()
        if labels.items() <= get_pod_template(workload)["metadata"]["labels"].items()
    }
