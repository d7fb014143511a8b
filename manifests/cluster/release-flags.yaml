# Flags that the local back end gives only to some releases: from `from` on, and before `before`.
# Each component counts by the version that it reports, so these hold for --bin-dir too.

# Old releases also listen without TLS on a fixed port, some of them on every address.
- {component: kube-apiserver, before: "1.20", flags: {insecure-port: "0"}}
- {component: kube-controller-manager, before: "1.22", flags: {port: "0"}}
- {component: kube-scheduler, before: "1.23", flags: {port: "0"}}

# It would log nothing at all, and an empty log proves nothing.
- {component: kube-scheduler, from: "1.19", before: "1.29", flags: {v: "1"}}

# Streaming lists need etcd's progress notifications. Without them, each informer logs an error
# as it falls back. 1.38 locks `WatchListClient` and `WatchList` on, and refuses a flag that sets them.
- component: kube-controller-manager
  from: "1.32"
  before: "1.38"
  onlyWithOldEtcd: true
  flags: {feature-gates: WatchListClient=false}

# An API server that offers streaming lists takes a watch from version 0 for one, and then refuses it.
- component: kube-apiserver
  from: "1.32"
  before: "1.33"
  onlyWithOldEtcd: true
  flags: {feature-gates: WatchList=false}

# 1.34 offers them again. Also, the cache of an idle resource falls behind etcd's compactions. After
# ten minutes, the API server's comparison of the two then logs an error for each.
- component: kube-apiserver
  from: "1.34"
  before: "1.38"
  onlyWithOldEtcd: true
  flags: {feature-gates: "WatchList=false,DetectCacheInconsistency=false"}
- component: kube-apiserver
  from: "1.38"
  onlyWithOldEtcd: true
  flags: {feature-gates: DetectCacheInconsistency=false}

# A watch that names no version waits 3 s for the cache of its resource to catch up, and then
# fails. Such an etcd cannot be asked how far it is, so it must say so unasked.
- component: etcd
  from: "3.4.13"
  onlyWithOldEtcd: true
  flags: {experimental-watch-progress-notify-interval: 1s}
