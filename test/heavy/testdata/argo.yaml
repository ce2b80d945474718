# The test fills in the nodes' names, the image, and REPORT: a command that counts a run of a step, and prints how many it has had.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: squares}
spec:
  serviceAccountName: workflow
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: choose, template: choose}
      - name: list
        template: list
        depends: choose
        arguments: {parameters: [{name: last, value: "{{tasks.choose.outputs.parameters.last}}"}]}
      - name: add
        template: add
        depends: list
        arguments:
          parameters: [{name: count, value: "{{tasks.list.outputs.parameters.count}}"}]
          artifacts: [{name: numbers, from: "{{tasks.list.outputs.artifacts.numbers}}"}]
      - {name: slow, template: slow}
      - name: tell
        template: tell
        depends: add.Succeeded && slow.Failed
        arguments: {parameters: [{name: sum, value: "{{tasks.add.outputs.result}}"}]}
  - name: choose
    script: {image: $BUSYBOX, command: [sh, -e], source: "$REPORT/choose; echo 999 >/tmp/last"}
    outputs: {parameters: [{name: last, valueFrom: {path: /tmp/last}}]}
  - name: list
    nodeSelector: {farnode.dev/cluster: $WEST}
    inputs: {parameters: [{name: last}]}
    script:
      image: $BUSYBOX
      command: [sh, -e]
      source: |
        $REPORT/list
        seq 0 {{inputs.parameters.last}} >/tmp/numbers
        wc -l </tmp/numbers >/tmp/count
        echo listed up to {{inputs.parameters.last}}
    outputs:
      parameters: [{name: count, valueFrom: {path: /tmp/count}}]
      artifacts: [{name: numbers, path: /tmp/numbers, archive: {none: {}}, s3: {key: "{{workflow.uid}}/numbers"}}]
  - name: add
    nodeSelector: {farnode.dev/cluster: $EAST}
    retryStrategy: {limit: 3}
    inputs: {parameters: [{name: count}], artifacts: [{name: numbers, path: /tmp/numbers}]}
    script:
      image: $BUSYBOX
      command: [sh, -e]
      source: |
        [ "$($REPORT/add)" -gt 1 ] || { echo the first attempt fails >&2; exit 3; }
        awk '{ sum += $1 * $1 } END { printf "{{inputs.parameters.count}} squares make %d\n", sum }' /tmp/numbers
  - name: slow
    nodeSelector: {farnode.dev/cluster: $WEST}
    activeDeadlineSeconds: 90
    container: {image: $BUSYBOX, command: [sh, -ec, "$REPORT/slow; exec sleep 86400"]}
  - name: tell
    inputs: {parameters: [{name: sum}]}
    container: {image: $BUSYBOX, command: [sh, -ec, "$REPORT/tell; echo {{inputs.parameters.sum}}"]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: stopped}
spec:
  serviceAccountName: workflow
  nodeSelector: {farnode.dev/cluster: $EAST}
  entrypoint: main
  onExit: tidy
  templates:
  - name: main
    steps: [[{name: endless, template: endless}], [{name: never, template: never}]]
  - name: endless
    archiveLocation: {archiveLogs: true}
    container: {image: $BUSYBOX, command: [sh, -ec, "echo working; $REPORT/endless; exec sleep 86400"]}
  - name: never
    container: {image: $BUSYBOX, command: [sh, -ec, "$REPORT/never"]}
  - name: tidy
    nodeSelector: {farnode.dev/cluster: $WEST}
    container: {image: $BUSYBOX, command: [sh, -ec, "$REPORT/tidy; echo tidying after {{workflow.status}}"]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: unlisted}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: others}
spec:
  serviceAccountName: workflow
  nodeSelector: {farnode.dev/cluster: $EAST}
  entrypoint: main
  templates:
  - name: main
    steps: [[{name: make, template: make}], [{name: large, template: large}], [{name: unlisted, template: unlisted}]]
  - name: make
    serviceAccountName: maker
    resource:
      action: create
      manifest: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: made}
    outputs: {parameters: [{name: uid, valueFrom: {jsonPath: "{.metadata.uid}"}}]}
  - name: large
    script: {image: $BUSYBOX, command: [sh, -e], source: "text=$LARGE; echo ${#text} letters"}
  - name: unlisted
    serviceAccountName: unlisted
    container: {image: $BUSYBOX, command: ["true"]}
---
apiVersion: v1
kind: Secret
metadata: {name: workflow.service-account-token, annotations: {kubernetes.io/service-account.name: workflow}}
type: kubernetes.io/service-account-token
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: agent}
spec:
  serviceAccountName: workflow
  nodeSelector: {farnode.dev/cluster: $EAST}
  entrypoint: call
  templates: [{name: call, http: {url: "http://127.0.0.1:1"}}]
