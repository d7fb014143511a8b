"""Lists, watches and writes ConfigMaps with kopf. See ../README.md."""

import kopf
from kubernetes import client


@kopf.on.event("v1", "configmaps", labels={"role": "input"})
def handle_input(
    event: kopf.RawEvent, name: str, namespace: str, patch: kopf.Patch, **_: object
) -> None:
    # kopf gives an object of its initial list an event whose type is None.
    prefix = {None: "listed", "ADDED": "watched"}.get(event["type"])
    if prefix is None:
        return
    # kopf sends this patch with its own HTTP client.
    patch.metadata.annotations["source"] = prefix
    output = {"metadata": {"name": f"{prefix}-{name}"}}
    client.CoreV1Api().create_namespaced_config_map(namespace, output)
