apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: spark
resource: {group: sparkoperator.k8s.io, version: v1beta2, kind: SparkApplication, plural: sparkapplications}

pods:
- template: spec.driver.template
  labels: [metadata.labels, spec.driver.labels]
  annotations: [spec.driver.annotations]
  labelKeys: ['spec.sparkConf["spark.kubernetes.driver.label.*"]']
  annotationKeys: ['spec.sparkConf["spark.kubernetes.driver.annotation.*"]']
  # It makes the executors.
  needsToken: spec
  container: spark-kubernetes-driver
  # The operator refuses a template without this, and Flyte v1 sets no version.
  defaults: [{path: spec.sparkVersion, value: 3.0.0}]
  accounts:
  - spec.driver.serviceAccount
  - spec.sparkConf["spark.kubernetes.authenticate.driver.serviceAccountName"]
  - spec.driver.template.spec.serviceAccountName
  # key is driver or executor. A field wins over its sparkConf key, but for memoryOverheadFactor, which the operator passes first.
  demand:
    variables: &variables
    - name: conf
      expression: spec.?sparkConf.orValue({})
    # The keys spark.ROLE.* and spark.kubernetes.ROLE.*, less that start.
    - name: own
      expression: >-
        conf.transformMapEntry(k, v, k.startsWith("spark." + key + "."), {k.substring(size(key) + 7): string(v).trim()})
    - name: kubernetes
      expression: >-
        conf.transformMapEntry(k, v, k.startsWith("spark.kubernetes." + key + "."), {k.substring(size(key) + 18): string(v).trim()})
    # spark-submit tells the language by the file's name, not by spec.type.
    - name: file
      expression: spec.?mainApplicationFile.orValue("")
    - name: heap
      expression: jvmMiB(string(group.?memory.or(own.?memory).orValue("1g")), "m")
    - name: factor
      expression: >-
        double(string(own.?memoryOverheadFactor.or(conf[?"spark.kubernetes.memoryOverheadFactor"])
        .or(optional.ofNonZeroValue(spec.?memoryOverheadFactor.orValue(""))).orValue(file.matches("[.](py|r|R)$") ? "0.4" : "0.1")).trim())
    - name: overhead
      expression: >-
        group.?memoryOverhead.or(own.?memoryOverhead).optMap(given, jvmMiB(string(given), "m"))
        .orValue(math.greatest(int(factor * double(heap)), jvmMiB(own.?minMemoryOverhead.orValue("384m"), "m")))
    - name: offHeap
      expression: >-
        string(conf[?"spark.memory.offHeap.enabled"].orValue("")).trim().lowerAscii() == "true" ?
        jvmMiB(string(conf[?"spark.memory.offHeap.size"].orValue("0")), "b") : 0
    - name: python
      expression: 'file.endsWith(".py") ? jvmMiB(own[?"pyspark.memory"].orValue("0"), "m") : 0'
    - name: memory
      expression: 'string(heap + overhead + (key == "executor" ? offHeap + python : 0)) + "Mi"'
    - name: dynamic
      expression: 'spec.?dynamicAllocation.?enabled.orValue(false) ? spec.dynamicAllocation : {}'
    resources: &resources
    - >-
      {"requests": {"memory": memory, "cpu": group.?coreRequest.or(kubernetes[?"request.cores"]).or(group.?cores).or(own.?cores).orValue(1)},
      "limits": {"memory": group.?memoryLimit.optMap(limit, string(jvmMiB(string(limit), "b")) + "Mi").orValue(memory),
      ?"cpu": group.?coreLimit.or(kubernetes[?"limit.cores"])}}
    # resource.gpu.vendor=nvidia.com with resource.gpu.amount=1 is nvidia.com/gpu: 1.
    - >-
      {"limits": own.transformMapEntry(k, vendor, k.matches("^resource[.][^.]+[.]vendor$") && k.replace(".vendor", ".amount") in own,
      {vendor + "/" + k.split(".")[1]: own[k.replace(".vendor", ".amount")]})}
    - >-
      group.?gpu.?name.orValue("") != "" && group.gpu.?quantity.orValue(0) > 0 ? {"limits": {group.gpu.name: group.gpu.quantity}} : {}
    adds: &adds
    - >-
      {?"containers": group.?sidecars, ?"initContainers": group.?initContainers, ?"affinity": group.?affinity,
      ?"priorityClassName": optional.ofNonZeroValue(group.?priorityClassName.orValue(""))}
- template: spec.executor.template
  labels: [metadata.labels, spec.executor.labels]
  annotations: [spec.executor.annotations]
  labelKeys: ['spec.sparkConf["spark.kubernetes.executor.label.*"]']
  annotationKeys: ['spec.sparkConf["spark.kubernetes.executor.annotation.*"]']
  container: spark-kubernetes-executor
  defaults: [{path: spec.sparkVersion, value: 3.0.0}]
  accounts:
  - spec.executor.serviceAccount
  - spec.sparkConf["spark.kubernetes.authenticate.executor.serviceAccountName"]
  - spec.executor.template.spec.serviceAccountName
  - spec.driver.serviceAccount
  - spec.sparkConf["spark.kubernetes.authenticate.driver.serviceAccountName"]
  demand:
    variables: *variables
    # With dynamic allocation, those that start at once, and at least one: drivers that filled a cluster would wait for ever.
    count: >-
      size(dynamic) > 0 || string(conf[?"spark.dynamicAllocation.enabled"].orValue("")).trim().lowerAscii() == "true" ?
      math.greatest([1, int(group.?instances.or(own.?instances).orValue(0))] + ["initialExecutors", "minExecutors"].map(field,
      int(string(dynamic[?field].or(conf[?"spark.dynamicAllocation." + field]).orValue(dyn(0))).trim()))) :
      int(group.?instances.or(own.?instances).orValue(1))
    resources: *resources
    adds: *adds
pullSecrets: spec.imagePullSecrets
podFields:
  nodeSelector: [spec.nodeSelector, spec.driver.nodeSelector, spec.executor.nodeSelector]
  nodeSelectorKeys:
  - spec.sparkConf["spark.kubernetes.node.selector.*"]
  - spec.sparkConf["spark.kubernetes.driver.node.selector.*"]
  - spec.sparkConf["spark.kubernetes.executor.node.selector.*"]
  affinity: [spec.driver.affinity, spec.executor.affinity]
  tolerations: [spec.driver.tolerations, spec.executor.tolerations]
  volumes: [spec.volumes]
  hostNetwork: [spec.driver.hostNetwork, spec.executor.hostNetwork]
  containers: [spec.driver.initContainers, spec.driver.sidecars, spec.executor.initContainers, spec.executor.sidecars]
  env: [spec.driver.env, spec.executor.env]
  envFrom: [spec.driver.envFrom, spec.executor.envFrom]
  securityContext: [spec.driver.securityContext, spec.executor.securityContext]
  podSecurityContext: [spec.driver.podSecurityContext, spec.executor.podSecurityContext]
  lifecycle: [spec.driver.lifecycle, spec.executor.lifecycle]

references:
- {to: PullSecret, path: 'spec.imagePullSecrets[]'}
- {to: ConfigMap, path: spec.sparkConfigMap}
- {to: ConfigMap, path: spec.hadoopConfigMap}
- {to: PriorityClass, path: spec.batchSchedulerOptions.priorityClassName}
- {to: Queue, path: spec.batchSchedulerOptions.queue}
- {to: Scheduler, path: 'spec.sparkConf["spark.kubernetes.scheduler.name"]'}
- {to: Secret, path: 'spec.sparkUIOptions.ingressTLS[].secretName'}
- {to: Secret, path: 'spec.driverIngressOptions[].ingressTLS[].secretName'}
- {to: PullSecret, path: 'spec.sparkConf["spark.kubernetes.container.image.pullSecrets"]', format: commaList}
- {to: ConfigMap, path: 'spec.sparkConf["spark.kubernetes.hadoop.configMapName"]'}
- {to: ConfigMap, path: 'spec.sparkConf["spark.kubernetes.executor.hadoopConfigMapName"]'}
- {to: ConfigMap, path: 'spec.sparkConf["spark.kubernetes.kerberos.krb5.configMapName"]'}
- to: Secret
  path: spec.sparkConf["spark.kubernetes.kerberos.tokenSecret.name"]
  keyField: spark.kubernetes.kerberos.tokenSecret.itemKey

- {to: ServiceAccount, path: spec.driver.serviceAccount}
- {to: PriorityClass, path: spec.driver.priorityClassName}
- {to: Scheduler, path: spec.driver.schedulerName}
- {to: Scheduler, path: 'spec.sparkConf["spark.kubernetes.driver.scheduler.name"]'}
- {to: Scheduler, path: 'spec.sparkConf["spark.kubernetes.driver.schedulerName"]'}
- {to: ConfigMap, path: 'spec.driver.configMaps[].name'}
- {to: Secret, path: 'spec.driver.secrets[].name'}
- {to: Secret, path: spec.driver.envSecretKeyRefs.*.name, keyField: key}
- {to: ServiceAccount, path: 'spec.sparkConf["spark.kubernetes.authenticate.driver.serviceAccountName"]'}
- {to: Secret, path: 'spec.sparkConf["spark.kubernetes.driver.secrets.*"]', format: inKey}
- {to: Secret, path: 'spec.sparkConf["spark.kubernetes.driver.secretKeyRef.*"]', format: nameAndKey}
- {to: HostPath, path: 'spec.sparkConf["spark.kubernetes.driver.volumes.hostPath.*.options.path"]'}
- {to: NFSServer, path: 'spec.sparkConf["spark.kubernetes.driver.volumes.nfs.*.options.server"]'}
- {to: StorageClass, path: 'spec.sparkConf["spark.kubernetes.driver.volumes.persistentVolumeClaim.*.options.storageClass"]'}
- to: PersistentVolumeClaim
  path: spec.sparkConf["spark.kubernetes.driver.volumes.persistentVolumeClaim.*.options.claimName"]
  except: [OnDemand]

- {to: ServiceAccount, path: spec.executor.serviceAccount}
- {to: PriorityClass, path: spec.executor.priorityClassName}
- {to: Scheduler, path: spec.executor.schedulerName}
- {to: Scheduler, path: 'spec.sparkConf["spark.kubernetes.executor.scheduler.name"]'}
- {to: Scheduler, path: 'spec.sparkConf["spark.kubernetes.executor.schedulerName"]'}
- {to: ConfigMap, path: 'spec.executor.configMaps[].name'}
- {to: Secret, path: 'spec.executor.secrets[].name'}
- {to: Secret, path: spec.executor.envSecretKeyRefs.*.name, keyField: key}
- {to: ServiceAccount, path: 'spec.sparkConf["spark.kubernetes.authenticate.executor.serviceAccountName"]'}
- {to: Secret, path: 'spec.sparkConf["spark.kubernetes.executor.secrets.*"]', format: inKey}
- {to: Secret, path: 'spec.sparkConf["spark.kubernetes.executor.secretKeyRef.*"]', format: nameAndKey}
- {to: HostPath, path: 'spec.sparkConf["spark.kubernetes.executor.volumes.hostPath.*.options.path"]'}
- {to: NFSServer, path: 'spec.sparkConf["spark.kubernetes.executor.volumes.nfs.*.options.server"]'}
- {to: StorageClass, path: 'spec.sparkConf["spark.kubernetes.executor.volumes.persistentVolumeClaim.*.options.storageClass"]'}
- to: PersistentVolumeClaim
  path: spec.sparkConf["spark.kubernetes.executor.volumes.persistentVolumeClaim.*.options.claimName"]
  except: [OnDemand]

defaultAccounts:
- path: spec.driver.serviceAccount
  unless:
  - spec.driver.template.spec.serviceAccountName
  - spec.driver.template.spec.serviceAccount
  - spec.sparkConf["spark.kubernetes.authenticate.driver.serviceAccountName"]
# Executors that name no account take the driver's, but not one from the driver's template.
- path: spec.executor.serviceAccount
  unless:
  - spec.executor.template.spec.serviceAccountName
  - spec.executor.template.spec.serviceAccount
  - spec.sparkConf["spark.kubernetes.authenticate.executor.serviceAccountName"]
  - spec.driver.serviceAccount
  - spec.sparkConf["spark.kubernetes.authenticate.driver.serviceAccountName"]

services:
- metadata:
  - spec.driver.serviceAnnotations.*
  - spec.driver.serviceLabels.*
  - spec.sparkConf["spark.kubernetes.driver.service.annotation.*"]
  - spec.sparkConf["spark.kubernetes.driver.service.label.*"]
- type: spec.sparkUIOptions.serviceType
  metadata: [spec.sparkUIOptions.serviceAnnotations.*, spec.sparkUIOptions.serviceLabels.*]
  # These replace what the remote's owner has set for the UI's Ingress, such as its login.
  ingress: [spec.sparkUIOptions.ingress*]
- type: spec.driverIngressOptions[].serviceType
  metadata: ['spec.driverIngressOptions[].serviceAnnotations.*', 'spec.driverIngressOptions[].serviceLabels.*']
  ingress: ['spec.driverIngressOptions[].ingress*']

# The remote's operator hands all of this to spark-submit, which runs with the operator's rights and files.
refuse:
- path: spec.sparkConf["spark.kubernetes.namespace"]
  because: the pods must stay in the namespace of the copy; leave it out
- path: spec.sparkConf["spark.master"]
  because: &master the pods must stay on the remote; leave it out
- {path: 'spec.sparkConf["spark.kubernetes.context"]', because: *master}
- {path: 'spec.sparkConf["spark.kubernetes.driver.master"]', because: *master}
- {path: spec.driver.kubernetesMaster, because: *master}
- path: spec.sparkConf["spark.kubernetes.*TemplateFile"]
  because: farnode cannot see what a file on the remote names; use spec.driver.template or spec.executor.template
- path: spec.sparkConf["spark.kubernetes.authenticate.*oauthToken"]
  because: &credentials the driver's credentials must be those of its service account; set spec.driver.serviceAccount
- {path: 'spec.sparkConf["spark.kubernetes.authenticate.driver.*File"]', because: *credentials}
- path: spec.driver.podName
  because: &podName the remote's operator deletes the pod of that name, whoever owns it; leave it out
- {path: 'spec.sparkConf["spark.kubernetes.driver.pod.name"]', because: *podName}
- path: spec.sparkConf["*=*"]
  because: spark-submit would end the key at the =
- path: spec.mainApplicationFile
  matching: ^-
  because: spark-submit would read it as an option
- path: spec.mode
  matching: ^client$
  because: in client mode the driver runs inside the remote's operator; use cluster

harmless:
- {path: spec.batchScheduler, because: it picks one of the remote operator's own plugins}
- {path: spec.batchSchedulerOptions.resources, because: its keys are resources}

# The driver owns the executors.
podOwners:
- {version: v1, kind: Pod, plural: pods}
drivers: [spark-role=driver]
managedBy: spec.managedBy
# An operator that has neither its webhook nor pod templates gives the driver no owner.
children:
  resources: [pods, services]
  selector: sparkoperator.k8s.io/app-name
  nameLabel: sparkoperator.k8s.io/app-name
unstarted: >-
  !spec.?suspend.orValue(false) && status.?applicationState.?state.orValue("") in ["SUSPENDING", "SUSPENDED"] &&
  status.?submissionAttempts.orValue(0) == 0

mergeKeys:
- {path: spec.*.volumeMounts, key: mountPath}
- {path: spec.*.secrets, key: path}
- {path: spec.*.configMaps, key: path}
- {path: spec.*.ports, key: name}
rewrites:
  images: [spec.image, spec.driver.image, spec.executor.image, 'spec.sparkConf["spark.kubernetes.*container.image"]']
  addresses:
  - spec.sparkConf.*
  - spec.hadoopConf.*
  - spec.arguments[]
  - spec.mainApplicationFile
  - spec.deps.*[]
  - spec.*.envVars.*
  - spec.*.javaOptions
  resources: [spec.driver.gpu.name, spec.executor.gpu.name]

# SUBMISSION_FAILED is no end: the operator tries again, or moves on to FAILED.
succeeded: status.applicationState.state == "COMPLETED"
failed: status.applicationState.state == "FAILED"
suspended: status.applicationState.state == "SUSPENDED"
statuses:
  # Flyte reads an empty state as queued, and one that it does not know as running.
  waiting:
    applicationState: {state: "", errorMessage: "${reason}: ${message}"}
    driverInfo: {}
  failed:
    applicationState: {state: FAILED, errorMessage: "${reason}: ${message}"}
    driverInfo: {}
    terminationTime: "${now}"
deleteAfter:
- seconds: spec.timeToLiveSeconds

afterEnd:
  edits: [metadata.labels, metadata.annotations]
  # Before 2.5.1, the operator runs an application again even for a new time to live.
  onHost: [spec.timeToLiveSeconds]
  because: its operator answers an edit of the spec with a second run, and one object never starts twice

sharing:
  jobLabels: [sparkoperator.k8s.io/app-name, spark-app-selector]
  serviceSuffixes: [-ui-svc]
