package translate

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// OwnService says how the pods in a shared remote namespace find a Service of their own host namespace.
// With an Address they get aliases. Without one, only the remote's DNS can answer, and only if it is InDNS.
type OwnService struct {
	HostAlias
	Ports []corev1.ServicePort
}

// NoAddress is the alias of a name that must lead nowhere. No connection to it can be made.
const NoAddress = "255.255.255.255"

// needsRewrite reports whether the Service is found only under the remote's namespace.
func (s OwnService) needsRewrite() bool { return s.InDNS && s.Address == "" }

// namespaceRewriter puts the remote's namespace in the names of a workload's own Services, where no alias can serve.
type namespaceRewriter struct {
	host, remote string
	follows      func(service string) bool
	notes        []string
}

// newNamespaceRewriter takes a function that knows the names of the Services that the workload's operator makes.
func (r Rules) newNamespaceRewriter(hostNamespace string, isOperators func(service string) bool) *namespaceRewriter {
	return &namespaceRewriter{host: hostNamespace, remote: r.Namespace(hostNamespace), follows: func(service string) bool {
		isIt := func(s OwnService) bool { return s.needsRewrite() && s.Service.Name == service }
		return slices.ContainsFunc(r.OwnServices, isIt) || isOperators(service)
	}}
}

// fitPod makes the names in a pod's copy mean on the remote what they do on the host. It returns notes.
func (r Rules) fitPod(spec *corev1.PodSpec, hostNamespace string) []string {
	if !r.SharesNamespace() {
		return nil
	}
	w := r.newNamespaceRewriter(hostNamespace, func(string) bool { return false })
	w.podSpec(spec)
	r.replaceServiceLinks(spec)
	return sorted(w.notes)
}

// fitJob is fitPod for a custom resource.
func (r Rules) fitJob(d *kinds.Definition, copied *unstructured.Unstructured, hostNamespace string) ([]string, error) {
	if !r.SharesNamespace() {
		return nil, nil
	}
	w := r.newNamespaceRewriter(hostNamespace, func(service string) bool { return d.MakesService(copied, service) })
	whole := len(wholeSpecs(d, copied.Object))
	for i, part := range podParts(d, copied.Object) {
		err := part.edit(func(spec *corev1.PodSpec) {
			w.podSpec(spec)
			w.noteDownwardNamespace(spec)
			// podParts lists the loose fields last.
			if i < whole {
				r.replaceServiceLinks(spec)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	editText(d.Rewrites.Addresses, copied.Object, func(text string) string { return w.text(text, w.host) })
	return w.notes, nil
}

func (w *namespaceRewriter) podSpec(spec *corev1.PodSpec) {
	eachContainer(spec, func(c *corev1.Container) {
		spellings := []string{w.host}
		for _, env := range c.Env {
			if env.ValueFrom != nil && readsHostNamespace(env.ValueFrom.FieldRef) {
				spellings = append(spellings, "$("+env.Name+")", "${"+env.Name+"}", "$"+env.Name)
			}
		}
		// The container's slices are shared with this spec of its own.
		eachText(&corev1.PodSpec{Containers: []corev1.Container{*c}}, func(text *string) {
			for _, spelling := range spellings {
				*text = w.text(*text, spelling)
			}
		})
	})
	if spec.DNSConfig != nil {
		for i, domain := range spec.DNSConfig.Searches {
			spec.DNSConfig.Searches[i] = w.searchDomain(domain)
		}
	}
}

func readsHostNamespace(ref *corev1.ObjectFieldSelector) bool {
	return ref != nil && ref.FieldPath == annotationPath(downwardAnnotations[namespacePath])
}

// noteDownwardNamespace tells of a job's pods that read their namespace. They get the remote's, as the operator's own settings do.
func (w *namespaceRewriter) noteDownwardNamespace(spec *corev1.PodSpec) {
	eachFieldRef(spec, func(ref *corev1.ObjectFieldSelector) {
		if ref.FieldPath == namespacePath && w.host != w.remote {
			w.notes = append(w.notes, fmt.Sprintf("the downward API gives its pods the remote's namespace, %s", w.remote))
		}
	})
}

func (w *namespaceRewriter) searchDomain(domain string) string {
	parts := strings.Split(domain, ".")
	at := slices.Index(parts, "svc") - 1
	if at < 0 {
		return domain
	}
	if parts[at] == w.host {
		parts[at] = w.remote
	} else {
		w.notes = append(w.notes, fmt.Sprintf("the search domain %s finds the remote's Services, and not the host's", domain))
	}
	return strings.Join(parts, ".")
}

// afterNamespace matches what can follow the namespace in a Service's name: svc, or the name's end.
var afterNamespace = regexp.MustCompile(`^(\.svc)?\.?($|[^\w.-])|^\.svc\.`)

// text replaces one spelling of the host's namespace, wherever it follows the name of one of the Services.
func (w *namespaceRewriter) text(text, spelling string) string {
	if w.host == w.remote {
		return text
	}
	pieces := strings.Split(text, "."+spelling)
	var out strings.Builder
	end := 0
	for _, piece := range pieces[:len(pieces)-1] {
		before := text[:end+len(piece)]
		end = len(before) + len("."+spelling)
		service, namespace := before[len(strings.TrimRightFunc(before, isInDNSLabel)):], spelling
		if afterNamespace.MatchString(text[end:]) && w.follows(service) {
			namespace = w.remote
			w.notes = append(w.notes, fmt.Sprintf("%s.%s is written as %[1]s.%[3]s in its copy", service, w.host, w.remote))
		}
		out.WriteString(piece + "." + namespace)
	}
	return out.String() + text[end:]
}

func isInDNSLabel(r rune) bool {
	return strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-", r)
}

// replaceServiceLinks keeps the kubelet from giving a pod variables for other tenants' Services, and gives it those of its own.
func (r Rules) replaceServiceLinks(spec *corev1.PodSpec) {
	declined := spec.EnableServiceLinks != nil && !*spec.EnableServiceLinks
	if declined || !r.hasSeveralTenants() {
		return
	}
	spec.EnableServiceLinks = new(false)
	eachContainer(spec, func(c *corev1.Container) {
		var links []corev1.EnvVar
		for _, s := range r.OwnServices {
			// A kubelet's variables give way to envFrom, and these would not. A name such as DB_PORT may well be in there.
			links = append(links, s.links(len(c.EnvFrom) == 0)...)
		}
		prependEnv(c, links)
	})
}

// prependEnv gives a container variables in place of a kubelet's, less those that it sets itself.
func prependEnv(c *corev1.Container, variables []corev1.EnvVar) {
	variables = slices.DeleteFunc(variables, func(added corev1.EnvVar) bool {
		return slices.ContainsFunc(c.Env, func(own corev1.EnvVar) bool { return own.Name == added.Name })
	})
	c.Env = append(variables, c.Env...)
}

// links returns the variables that a kubelet sets for a Service, with or without those in Docker's style.
func (s OwnService) links(dockerStyle bool) (env []corev1.EnvVar) {
	// The kubelet's own variables of that name lead to the remote's API server, which the pod's token is for.
	if len(s.Ports) == 0 || s.Service.Name == APIService {
		return nil
	}
	add := func(name, value string) {
		env = append(env, corev1.EnvVar{Name: strings.ToUpper(strings.ReplaceAll(s.Service.Name+name, "-", "_")), Value: value})
	}
	add("_SERVICE_HOST", s.Address)
	for i, port := range s.Ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
		if i == 0 {
			add("_SERVICE_PORT", number)
		}
		if port.Name != "" {
			add("_SERVICE_PORT_"+port.Name, number)
		}
		if !dockerStyle {
			continue
		}
		url, prefix := protocol+"://"+net.JoinHostPort(s.Address, number), "_PORT_"+number+"_"+protocol
		if i == 0 {
			add("_PORT", url)
		}
		add(prefix, url)
		add(prefix+"_PROTO", protocol)
		add(prefix+"_PORT", number)
		add(prefix+"_ADDR", s.Address)
	}
	return env
}
