# farnode plugin search --index examples/plugins/index.yaml
apiVersion: farnode.dev/v1alpha1
kind: PluginIndex
plugins:
- name: raycluster
  version: 0.1.0
  tier: community
  description: KubeRay's RayCluster, as a kind definition
  location: raycluster/raycluster.yaml
  sha256: f889b51d58896f6e6e8c0efb22462a69c2c8182f917b77afaf5230f6d0a6356e
- name: billing
  version: 0.1.0
  tier: community
  description: Charges pods to their team. Needs the sidecar that billing/sidecar builds
  location: billing/sidecar/billing.yaml
  sha256: 9dc5b1981d798d088c34f58c2cd748dd7cbfab5b250f9889866f7136d9c85323
- {name: dask, tier: built-in, description: Dask's DaskJob}
- {name: jobset, tier: built-in, description: Kubernetes' JobSet}
- {name: mpi, tier: built-in, description: Kubeflow's MPIJob}
- {name: pytorch, tier: built-in, description: Kubeflow's PyTorchJob}
- {name: ray, tier: built-in, description: KubeRay's RayJob}
- {name: raycronjob, tier: built-in, description: KubeRay's RayCronJob}
- {name: rayservice, tier: built-in, description: KubeRay's RayService}
- {name: scheduledspark, tier: built-in, description: Kubeflow's ScheduledSparkApplication}
- {name: spark, tier: built-in, description: Kubeflow's SparkApplication}
- {name: tensorflow, tier: built-in, description: Kubeflow's TFJob}
