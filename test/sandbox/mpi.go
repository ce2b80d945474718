package sandbox

import "github.com/farnode/farnode/test/sandbox/internal/programs"

// MPIJobV2beta1 is the MPI operator's kind. Its CRD has the name of MPIJob's, so it needs clusters of its own.
var MPIJobV2beta1 = newKind("MPIJob", "kubeflow.org", "v2beta1", "mpijobs",
	programs.Tool{Name: "mpi-operator", Module: "github.com/kubeflow/mpi-operator", CRDDir: "manifests/base"})
