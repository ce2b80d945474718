// Only the CRD is read from this module. Nothing is built, so do not tidy.
module github.com/farnode/farnode/test/tools/jobset

go 1.26.0

require sigs.k8s.io/jobset v0.12.0
