# await Ready: True
# echo '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"p"}}' | kubectl create --raw /api/v1/namespaces/$NAMESPACE/pods/p/eviction -f -
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
    - name: main
      image: local/busybox:1
      command: [sh, -c, "trap 'exit 0' TERM; sleep 3600 & wait"]
