# Keeps users from forging farnode's record on a workload. They may still erase it, as kubectl
# replace does, and farnode then restores it. A record on a new object is void, since it names another UID.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: farnode-record
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods, pods/status]
    - apiGroups: [ray.io, sparkoperator.k8s.io, kubernetes.dask.org, kubeflow.org, jobset.x-k8s.io]
      apiVersions: ["*"]
      operations: [UPDATE]
      resources: [rayjobs, sparkapplications, daskjobs, pytorchjobs, tfjobs, mpijobs, jobsets]
  variables:
  - name: record
    expression: object.metadata.?annotations[?'farnode.dev/record'].orValue('')
  validations:
  - expression: >-
      !variables.record.contains(string(oldObject.metadata.uid)) && !variables.record.contains('\\')
      || variables.record == oldObject.metadata.?annotations[?'farnode.dev/record'].orValue('')
      || authorizer.group('').resource('nodes').subresource('status').check('patch').allowed()
    message: only farnode may write the annotation farnode.dev/record; leave it as it is, or leave it out
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: farnode-record
spec:
  policyName: farnode-record
  validationActions: [Deny]
