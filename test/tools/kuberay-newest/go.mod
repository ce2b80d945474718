// Only the RayJob CRD is read from this module, for the fields that are newer than the KubeRay that the tests run.
// Nothing is built, so do not tidy.
module github.com/farnode/farnode/test/tools/kuberay-newest

go 1.26.0

require github.com/ray-project/kuberay/ray-operator v1.8.0
