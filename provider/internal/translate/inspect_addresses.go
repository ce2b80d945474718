package translate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// Address is a name in a copy that could be a Service's.
type Address struct {
	Service types.NamespacedName
	// Certain says that it ends in .svc, so that it can be nothing else.
	Certain bool
}

// hostName matches a name with what stands around it: a scheme before, or a port after.
var hostName = regexp.MustCompile(`(://)?([a-z0-9][a-z0-9.-]*)(:\d)?`)

// Addresses finds the names in a copy's env, commands and the like that could be those of Services.
func Addresses(d *kinds.Definition, hostNamespace string, copied map[string]any) []Address {
	return addressesIn(hostNamespace, func(scan func(*string)) {
		for _, spec := range PodSpecs(d, copied) {
			eachText(spec, scan)
		}
		for _, path := range d.Rewrites.Addresses {
			for _, place := range path.Find(copied) {
				text, _ := place.Value.(string)
				scan(&text)
			}
		}
	})
}

// PodAddresses is Addresses for a pod's copy.
func PodAddresses(hostNamespace string, copied *corev1.Pod) []Address {
	return addressesIn(hostNamespace, func(scan func(*string)) { eachText(&copied.Spec, scan) })
}

func addressesIn(hostNamespace string, texts func(scan func(*string))) (found []Address) {
	texts(func(text *string) {
		for _, match := range hostName.FindAllStringSubmatch(*text, -1) {
			scheme, name, port := match[1], match[2], match[3]
			address, ok := parseAddress(name, hostNamespace, scheme != "" || port != "")
			// Every cluster has this one.
			isAPIServer := address.Service == APIServerService
			if !ok || isAPIServer {
				continue
			}
			if !slices.Contains(found, address) {
				found = append(found, address)
			}
		}
	})
	return found
}

// parseAddress reads a name as a Service's. A single word counts only if it is in a URL, or has a port.
func parseAddress(name, hostNamespace string, hasSchemeOrPort bool) (Address, bool) {
	parts := strings.Split(name, ".")
	last := len(parts) - 1
	// A name that stops at a dot may go on with a variable that holds the namespace.
	inOwnNamespace := parts[last] == hostNamespace || parts[last] == ""
	switch svc := slices.Index(parts, "svc"); {
	case svc >= 2:
		return Address{Service: types.NamespacedName{Name: parts[svc-2], Namespace: parts[svc-1]}, Certain: true}, true
	case len(parts) == 2:
		return Address{Service: types.NamespacedName{Name: parts[0], Namespace: cmp.Or(parts[1], hostNamespace)}}, true
	case len(parts) == 3 && inOwnNamespace:
		return Address{Service: types.NamespacedName{Name: parts[1], Namespace: hostNamespace}}, true
	case len(parts) == 1 && hasSchemeOrPort:
		return Address{Service: types.NamespacedName{Name: name, Namespace: hostNamespace}}, true
	default:
		return Address{}, false
	}
}
