"""Lists, watches and writes ConfigMaps with the official Python client. See ../README.md."""

import logging
import os

from kubernetes import client, config, watch

NAMESPACE = "default"
SELECTOR = "role=input"


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    if "KUBECONFIG" in os.environ:
        config.load_kube_config()
    else:
        config.load_incluster_config()
    api = client.CoreV1Api()

    def create_output(name: str) -> None:
        api.create_namespaced_config_map(NAMESPACE, {"metadata": {"name": name}})
        logging.getLogger("client").info("created %s", name)

    inputs = api.list_namespaced_config_map(NAMESPACE, label_selector=SELECTOR)
    for item in inputs.items:
        create_output(f"listed-{item.metadata.name}")
    for event in watch.Watch().stream(
        api.list_namespaced_config_map,
        NAMESPACE,
        label_selector=SELECTOR,
        resource_version=inputs.metadata.resource_version,
    ):
        create_output(f"watched-{event['object'].metadata.name}")


main()
