# farnode plugin search --index examples/plugins/index.yaml
apiVersion: farnode.dev/v1alpha1
kind: PluginIndex
plugins:
- name: sweep
  version: 0.1.0
  tier: community
  description: A made-up kind, to start a definition from
  location: sweep/sweep.yaml
  sha256: dd46df5f1d7cdd2d2cf3b659f122e45e2fee2fbbeaa65d64e630b6d49341a30c
- name: billing
  version: 0.1.0
  tier: community
  description: Charges pods to their team. Needs the sidecar that billing/sidecar builds
  location: billing/sidecar/billing.yaml
  sha256: 9dc5b1981d798d088c34f58c2cd748dd7cbfab5b250f9889866f7136d9c85323
- {name: dask, tier: built-in, description: Dask's DaskJob}
- {name: jax, tier: built-in, description: Kubeflow's JAXJob}
- {name: jobset, tier: built-in, description: Kubernetes' JobSet}
- {name: leaderworkerset, tier: built-in, description: Kubernetes' LeaderWorkerSet}
- {name: mpi, tier: built-in, description: Kubeflow's MPIJob}
- {name: paddle, tier: built-in, description: Kubeflow's PaddleJob}
- {name: pytorch, tier: built-in, description: Kubeflow's PyTorchJob}
- {name: ray, tier: built-in, description: KubeRay's RayJob}
- {name: raycluster, tier: built-in, description: KubeRay's RayCluster}
- {name: raycronjob, tier: built-in, description: KubeRay's RayCronJob}
- {name: rayservice, tier: built-in, description: KubeRay's RayService}
- {name: scheduledspark, tier: built-in, description: Kubeflow's ScheduledSparkApplication}
- {name: spark, tier: built-in, description: Kubeflow's SparkApplication}
- {name: tensorflow, tier: built-in, description: Kubeflow's TFJob}
- {name: trainjob, tier: built-in, description: Kubeflow Trainer's TrainJob}
- {name: xgboost, tier: built-in, description: Kubeflow's XGBoostJob}
