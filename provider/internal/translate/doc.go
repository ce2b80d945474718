// Package translate turns host objects into copies, and the remote's status into the host's.
//
// Every function here is pure, but for those that a caller passes in: it has no client and never changes its input.
// A copy is the whole workload less what belongs to the host, so a field that this package has never heard of still
// arrives. What cannot arrive gets the workload refused with a terminal fault.
//
// A file's name says which way it goes:
//
//   - pod.go and toremote_*.go go from the host to the remote. pod.go puts a pod's copy together from the steps in
//     toremote_pod_*.go, and toremote_resource.go does the same for a custom resource.
//     toremote_allow*.go judge what the config's allow section decides.
//   - tohost_*.go go from the remote to the host: statuses, failures and shadows.
//   - inspect_*.go translate nothing. They answer questions about an object, such as which node it asks for.
//   - rules.go has the types that all of them share.
//
// To translate or drop a new pod field, edit toremote_pod_fields.go, and to refuse one, toremote_allow_pods.go. Both serve
// plain pods and the pod templates of custom resources alike.
// toremote_hostapi.go leads the pods of listed accounts to the host's API.
// What the host's admission has added to a plain pod is undone first, from toremote_pod_submitted.go.
// A field that can change on a running pod also needs toremote_pod_update.go,
// and a field of the status belongs in tohost_pod_status.go.
//
// The config's overlays and the plugins run after all this, in package overlay. toremote_uses.go then reads the result,
// to find which Secrets and ConfigMaps it still uses.
package translate
