// Package kubelet serves the kubelet port of the virtual node, which the
// host's API server calls for logs, exec, attach and port-forward, and
// metrics-server and Prometheus for resource usage.
//
// Every request is authenticated and authorized by the host, as on a kubelet.
// A request about a pod then becomes a request for the matching subresource of
// the remote pod, made with farnode's own credentials. Streams pass through as
// bytes, so exit codes, terminal sizes and the end of stdin need no code here.
// A log that the remote does not give is read from package keep.
//
// The port and its certificate are handled by package serving. Only the
// certificate that comes from a CertificateSigningRequest is made here.
//
// The package knows nothing of copies or shadows: [Pods] says which remote pod
// stands behind a host pod.
package kubelet
