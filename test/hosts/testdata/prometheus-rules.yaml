# These stand in for the rules of kube-prometheus that read what farnode serves. They have
# the same names, and need the same series and labels, but leave out what is for several clusters.
groups:
- name: kubelet
  rules:
  - record: node_namespace_pod_container:container_cpu_usage_seconds_total:sum_irate
    expr: |
      sum by (namespace, pod, container) (irate(container_cpu_usage_seconds_total{job="kubelet", image!=""}[1m]))
      * on (namespace, pod) group_left (node) kube_pod_info
  - record: node_namespace_pod_container:container_memory_working_set_bytes
    expr: container_memory_working_set_bytes{job="kubelet", image!=""} * on (namespace, pod) group_left (node) kube_pod_info
  - alert: KubeletInstanceUnreachable
    expr: up{job="kubelet", metrics_path="/metrics"} == 0
  - alert: KubeletTooManyPods
    expr: |
      sum by (node) (kubelet_node_name{job="kubelet"} * on (instance) group_left kubelet_running_pods{job="kubelet"})
      > 0.95 * sum by (node) (kube_node_status_capacity{resource="pods"})
  - alert: KubeletServerCertificateExpiration
    expr: kubelet_certificate_manager_server_ttl_seconds < 7 * 86400
