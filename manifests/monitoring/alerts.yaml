# A Prometheus rule file. For the Prometheus Operator, put these groups under the spec of a PrometheusRule.
groups:
- name: farnode
  rules:
  - alert: FarnodeHasNoLeader
    # The second half holds for a day after every replica has stopped answering, or the node has left.
    expr: |
      max by (cluster) (farnode_leader) == 0
      or max by (cluster) (max_over_time(farnode_leader[1d])) unless max by (cluster) (farnode_leader)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No farnode serves the node {{ $labels.cluster }}.
      description: The host evicts its pods when the outage grace ends. Run farnode doctor {{ $labels.cluster }}.
  - alert: FarnodeRemoteUnreachable
    expr: max by (cluster) (farnode_remote_reachable) == 0 and max by (cluster) (farnode_leader) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The remote {{ $labels.cluster }} cannot be reached.
      description: The host evicts its pods when the outage grace ends. Run farnode doctor {{ $labels.cluster }}.
  - alert: FarnodeRemoteCredentialsExpire
    # Credentials that are replaced within a day, as a projected token is, do not count.
    expr: |
      min by (cluster) (farnode_certificate_expiry_timestamp_seconds{certificate="remote"}) - time() < 14 * 86400
      and max by (cluster) (changes(farnode_certificate_expiry_timestamp_seconds{certificate="remote"}[1d])) == 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The credentials for the remote {{ $labels.cluster }} end in {{ $value | humanizeDuration }}.
      description: Store new ones with farnode join {{ $labels.cluster }} --remote-kubeconfig FILE.
  - alert: FarnodeServingCertificateExpires
    expr: min by (cluster) (farnode_certificate_expiry_timestamp_seconds{certificate="serving"}) - time() < 6 * 3600
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The serving certificate of {{ $labels.cluster }} ends in {{ $value | humanizeDuration }}.
      description: Logs and exec will fail. Run farnode doctor {{ $labels.cluster }}.
  - alert: FarnodeRequestsFail
    expr: |
      sum by (cluster, side) (rate(farnode_api_errors_total{code!="403"}[10m]))
      / sum by (cluster, side) (rate(farnode_api_requests_total[10m])) > 0.1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value | humanizePercentage }} of the requests of {{ $labels.cluster }} to the {{ $labels.side }} fail.'
      description: farnode keeps trying. Look at that API server, and run farnode doctor {{ $labels.cluster }}.
  - alert: FarnodeWatchesGoSilent
    # An outage silences every open watch once, which the wait leaves out.
    expr: sum by (cluster, side) (increase(farnode_silent_watches_total[10m])) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: The watches of {{ $labels.cluster }} on the {{ $labels.side }} keep going silent.
      description: Changes arrive up to a minute late. Look for a proxy before that API server that buffers responses.
  - alert: FarnodeFallsBehind
    expr: max by (cluster, kind) (farnode_queue_depth{kind!="Event"}) > 100
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.kind }} queue of {{ $labels.cluster }} does not drain.
      description: An API server is slow, or host.qps or remote.qps is too low.
  - alert: FarnodeStatusIsLate
    expr: histogram_quantile(0.99, sum by (cluster, kind, le) (rate(farnode_mirror_duration_seconds_bucket[10m]))) > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The status of {{ $labels.kind }} objects on {{ $labels.cluster }} takes over 10 s to reach the host.
      description: The host's API server is slow, or host.qps is too low.
  - alert: FarnodeWorkOnlyWaits
    # A pool's work waits on every member, even on one that could not run it. So the kind must run nowhere in the pool.
    expr: |
      sum by (cluster, kind) (farnode_workloads{state="waiting"}) > 0
      and sum by (cluster, kind) (farnode_workloads{state="running"}) == 0
      unless on (cluster, kind) (
        sum by (cluster, kind) (farnode_workloads)
        * on (cluster) group_left (pool) group by (cluster, pool) (farnode_waitlist_length{pool!=""})
        and on (pool, kind) (sum by (cluster, kind) (farnode_workloads{state="running"}) > 0)
        * on (cluster) group_left (pool) group by (cluster, pool) (farnode_waitlist_length{pool!=""})
      )
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.kind }} workloads have waited for an hour on {{ $labels.cluster }}, and none runs.'
      description: farnode status {{ $labels.cluster }} says why.
  - alert: FarnodeVolumeIsLost
    expr: max by (cluster) (farnode_volumes{state="Lost"}) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The remote {{ $labels.cluster }} no longer has the twins of {{ $value }} claims.
      description: New workloads that use them wait. farnode status {{ $labels.cluster }} names them.
  - alert: FarnodeHasNoRelay
    expr: |
      max by (cluster) (farnode_network_relays{state="missing"}) > 0
      and max by (cluster) (farnode_network_relays{state="ready"}) == 0
      and max by (cluster) (farnode_remote_reachable) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No relay works on the remote {{ $labels.cluster }}.
      description: No connection passes between the clusters, and new pods that need one wait. Run farnode doctor {{ $labels.cluster }}.
  - alert: FarnodeRelaysAreMissing
    expr: |
      max by (cluster) (farnode_network_relays{state="missing"}) > 0
      and max by (cluster) (farnode_network_relays{state="ready"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} relays on the remote {{ $labels.cluster }} do not work.'
      description: Run farnode doctor {{ $labels.cluster }}.
  - alert: FarnodeConnectionsFail
    expr: |
      sum by (cluster, direction) (rate(farnode_network_connections_total{result!="connected"}[10m]))
      / sum by (cluster, direction) (rate(farnode_network_connections_total[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value | humanizePercentage }} of the {{ $labels.direction }} connections of {{ $labels.cluster }} are refused or fail.'
      description: farnode's log has the source, the target and the cause, at "a connection was not let through".
