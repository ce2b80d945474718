package marks

// AddressAnnotation, on one of farnode's own pods, holds kubeletAPI.address. The certificate policy allows that address too.
const AddressAnnotation = Prefix + "address"

// KubeconfigVersionAnnotation, on one of farnode's own pods, changes with the Secret that holds the remote's kubeconfig.
// That makes the kubelet refresh the pod's volumes at once.
const KubeconfigVersionAnnotation = Prefix + "kubeconfig-version"
