// Lists, watches and writes ConfigMaps with fabric8, which watches over WebSocket. See README.md
// in tests/clients.

import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import org.slf4j.LoggerFactory;

static final String NAMESPACE = "default";

final KubernetesClient client = new KubernetesClientBuilder().build();

void createOutput(String prefix, ConfigMap input) {
  var name = prefix + "-" + input.getMetadata().getName();
  var output = new ConfigMapBuilder().withNewMetadata().withName(name).endMetadata().build();
  client.configMaps().inNamespace(NAMESPACE).resource(output).create();
  LoggerFactory.getLogger("client").info("created {}", name);
}

void main() throws Exception {
  var selection = client.configMaps().inNamespace(NAMESPACE).withLabel("role", "input");
  var inputs = selection.list();
  inputs.getItems().forEach(input -> createOutput("listed", input));

  var failure = new CompletableFuture<WatcherException>();
  selection
      .withResourceVersion(inputs.getMetadata().getResourceVersion())
      .watch(
          new Watcher<>() {
            @Override
            public void eventReceived(Action action, ConfigMap input) {
              createOutput("watched", input);
            }

            @Override
            public void onClose(WatcherException cause) {
              failure.complete(cause);
            }
          });
  throw failure.get();
}
