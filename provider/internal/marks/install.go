package marks

// AddressAnnotation holds kubeletAPI.address, on one of farnode's own pods. The certificate policy allows that address too.
const AddressAnnotation = Prefix + "address"

// KubeconfigVersionAnnotation is on one of farnode's own pods, and changes with the Secret that holds the remote's kubeconfig.
// That makes the kubelet refresh the pod's volumes at once.
const KubeconfigVersionAnnotation = Prefix + "kubeconfig-version"

// ConfigVersionAnnotation is the same for join, which changes it until the pod has the new config and kubeconfig.
const ConfigVersionAnnotation = Prefix + "config-version"
