# The remote needs Kubeflow Trainer 2.2 or later, with its runtime torch-distributed.
# Its output: kubectl logs -f -l jobset.sigs.k8s.io/jobset-name=ranks
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: ranks
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    command: [sh, -c, 'echo "node $PET_NODE_RANK of $PET_NNODES"']
  runtimePatches:
  - manager: example.com/placement
    trainingRuntimeSpec:
      template:
        spec:
          replicatedJobs:
          - name: node
            template:
              spec:
                template:
                  spec:
                    nodeSelector:
                      farnode.dev/cluster: east
