// Only the CRD is read from this module. Nothing is built, so do not tidy.
module github.com/farnode/farnode/test/tools/mpi-operator

go 1.26.0

require github.com/kubeflow/mpi-operator v0.8.2
