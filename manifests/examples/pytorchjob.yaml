# The remote needs Kubeflow's training operator. Its output: kubectl logs -f allreduce-worker-0
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: allreduce
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template: &template
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: pytorch
            image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
            command:
            - python
            - -c
            - |
              import torch
              import torch.distributed as dist

              dist.init_process_group("gloo")
              total = torch.tensor(dist.get_rank() + 1)
              dist.all_reduce(total)
              print(f"rank {dist.get_rank()} of {dist.get_world_size()} has the sum {total.item()}")
              dist.barrier()
              dist.destroy_process_group()
    Worker:
      replicas: 2
      restartPolicy: Never
      template: *template
