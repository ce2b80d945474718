package marks

// HostAccountAnnotation names, on a shadow, the listed service account that its pod may act as on the host.
// Without it, spec.serviceAccountName is only what admission gave the shadow. A remote pod that is led to the host's API has it too.
const HostAccountAnnotation = Prefix + "host-account"
