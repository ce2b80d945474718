# The specs that fail, and why. make conformance fails if any other does, or if one of these passes.
# Each is named by a part of its name that no other has. docs/development/conformance.md sums this list up.

- reason: The kernel of the test machine has no dummy network link, so this fails on its real nodes too.
  configs: [permissive]
  specs: &privileged
  - PrivilegedPod

- reason: A privileged container needs allow.privileged.
  configs: [defaults]
  specs: *privileged

- reason: >-
    It wants the node to reject a second pod with the same host port. The remote's scheduler has the copy wait for
    a node with that port free. Under the defaults, a host port also needs allow.hostPorts.
  configs: [permissive, defaults]
  specs:
  - Should recreate evicted statefulset

- reason: It needs a pod's address or its machine's in the status, which takes remote.routed.
  configs: [defaults]
  specs:
  - "intra-pod communication: http"
  - "intra-pod communication: udp"
  - should execute poststart exec hook properly
  - should execute poststart http hook properly
  - should execute poststart https hook properly
  - should execute prestop exec hook properly
  - should execute prestop http hook properly
  - should execute prestop https hook properly
  - Pods should get a host IP
  - ReplicaSet should serve a basic image on each replica
  - ReplicationController should serve a basic image on each replica

- reason: It mounts a directory of the machine, which takes allow.hostPath.
  configs: [defaults]
  specs:
  - HostPath should give a volume the correct mode
  - HostPath should support r/w
  - HostPath should support subPath
  - should test kubelet managed /etc/hosts file
  - pod failure policy to ignore failure matching on DisruptionTarget condition

- reason: It uses the machine's network, which takes allow.hostNamespaces.
  configs: [defaults]
  specs:
  - "node-pod communication: http"
  - "node-pod communication: udp"
  - should write entries to /etc/hosts when hostNetwork is enabled
