// Lists, watches and writes ConfigMaps with the Node client. See ../README.md.

import console from "node:console";
import process from "node:process";

import { CoreV1Api, KubeConfig, Watch } from "@kubernetes/client-node";

const namespace = "default";
const labelSelector = "role=input";

const config = new KubeConfig();
if (process.env.KUBECONFIG) {
  config.loadFromFile(process.env.KUBECONFIG);
} else {
  config.loadFromCluster();
}
const api = config.makeApiClient(CoreV1Api);

/** @param {string} name */
async function createOutput(name) {
  await api.createNamespacedConfigMap({ namespace, body: { metadata: { name } } });
  console.info(`INFO created ${name}`);
}

const inputs = await api.listNamespacedConfigMap({ namespace, labelSelector });
for (const item of inputs.items) {
  await createOutput(`listed-${item.metadata.name}`);
}
const watch = new Watch(config);
// By default a watch ends after 30 s without an event.
watch.requestTimeoutMs = 600_000;
await watch.watch(
  `/api/v1/namespaces/${namespace}/configmaps`,
  { labelSelector, resourceVersion: inputs.metadata.resourceVersion },
  (_type, input) => createOutput(`watched-${input.metadata.name}`),
  (error) => {
    throw new Error("the watch ended", { cause: error });
  },
);
