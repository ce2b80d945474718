package sandbox

import "github.com/farnode/farnode/test/sandbox/internal/programs"

// JobSet has no operator in the sandbox, so tests play it.
var JobSet = newKind("JobSet", "jobset.x-k8s.io", "v1alpha2", "jobsets",
	programs.Tool{Name: "jobset", Module: "sigs.k8s.io/jobset", CRDDir: "config/components/crd/bases"})
