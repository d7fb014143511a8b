# What the operator needs in a real cluster, beside its CRD and cert-manager.
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: greetings}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: greetings-operator}
rules:
  - {apiGroups: [example.com], resources: [greetings], verbs: [list, watch]}
  - {apiGroups: [example.com], resources: [greetings/status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [leader], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: greetings-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: greetings-operator}
subjects: [{kind: ServiceAccount, name: operator, namespace: greetings}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader, namespace: greetings}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: greetings}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: webhook, namespace: greetings}
spec:
  secretName: webhook-tls
  dnsNames: [webhook.greetings.svc]
  issuerRef: {name: self-signed}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: greetings}
spec:
  replicas: 2
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      containers:
        - name: operator
          image: kubegale.invalid/example-operator
          env:
            - {name: LEASE, value: leader}
            - {name: HTTP_ADDRESS, value: "0.0.0.0:8080"}
            - {name: WEBHOOK_ADDRESS, value: "0.0.0.0:9443"}
            - {name: CERTIFICATES, value: /etc/greetings/tls}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}}
          volumeMounts: [{name: tls, mountPath: /etc/greetings/tls}]
      volumes: [{name: tls, secret: {secretName: webhook-tls}}]
---
apiVersion: v1
kind: Service
metadata: {name: webhook, namespace: greetings}
spec:
  selector: {app: operator}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: greetings
  annotations: {cert-manager.io/inject-ca-from: greetings/webhook}
webhooks:
  - name: greetings.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig: {service: {namespace: greetings, name: webhook, path: /validate}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE]}]
