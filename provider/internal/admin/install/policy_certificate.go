package install

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/farnode/farnode/provider/internal/marks"
)

// The parts of the one kind of request that server/kubelet makes, as DER in hex. Each length in them is exact,
// so a request that starts with them has no room for another name or address.
const (
	// derStart is a regular expression: two SEQUENCEs, and version 0.
	derStart = "^30(81..|82....)30(81..|82....)020100"
	// derOrganization is O=system:nodes.
	derOrganization = "31153013060355040a130c73797374656d3a6e6f646573"
	// derKey starts a public key of P-256, and keyDigits more follow it.
	derKey    = "3059301306072a8648ce3d020106082a8648ce3d03010703420004"
	keyDigits = 128
	// derIPv4 and derIPv6 start the attributes: one extension, subjectAltName, with one address.
	derIPv4 = "a022302006092a864886f70d01090e31133011300f0603551d11040830068704"
	derIPv6 = "a02e302c06092a864886f70d01090e311f301d301b0603551d11041430128710"
)

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// callersPods is a CEL list that holds the UID of the pod whose token made the request, if a pod's did.
const callersPods = "request.userInfo.?extra[?'" + serviceaccount.PodUIDKey + "'].orValue([])"

// certificatePolicies returns the certificate policy and its binding, which gives it each pod of the namespace in turn.
// It passes where there is no pod, or it would stop everybody's approvals. So the fence lets only a pod's token approve.
func (p Plan) certificatePolicies() []Object {
	objects := p.bound("certificate", p.certificatePolicy())
	pods := map[string]any{"namespace": p.Namespace, "selector": map[string]any{}, "parameterNotFoundAction": string(admissionv1.AllowAction)}
	utilruntime.Must(unstructured.SetNestedMap(objects[1].Object, pods, "spec", "paramRef"))
	return objects
}

// certificatePolicy lets each farnode of the namespace approve a certificate only for its own node's name and its own pod's address.
// A policy has no function that reads a request, so this one decodes it and compares the bytes.
func (p Plan) certificatePolicy() admissionv1.ValidatingAdmissionPolicySpec {
	onlyIf := func(holds, message string) admissionv1.Validation {
		return admissionv1.Validation{
			Expression: "!(params.metadata.uid in " + callersPods + ") || " + holds,
			Message:    "farnode may approve a certificate only for " + message,
		}
	}
	return admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind: &admissionv1.ParamKind{APIVersion: "v1", Kind: "Pod"},
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			writes(certificatesv1.GroupName, []admissionv1.OperationType{admissionv1.Update}, "certificatesigningrequests/approval"),
		}},
		MatchConditions: p.onlyFarnodes("farnode-certificate"),
		Variables:       append(decodedRequest(), p.nodeVariable(), commonName, subjectAndKey, requestBody, attributes, ownAddresses),
		Validations: []admissionv1.Validation{
			onlyIf("variables.body.startsWith(variables.subjectAndKey)", "its own node's name"),
			onlyIf("variables.addresses.exists(a, a.contains(':') ? "+namesIPv6+" : "+namesIPv4+")", "its own pod's address"),
		},
	}
}

// IsCertificatePolicy reports whether a policy is the certificate policy of this namespace's farnodes.
func (p Plan) IsCertificatePolicy(policy admissionv1.ValidatingAdmissionPolicy) bool {
	conditions := policy.Spec.MatchConditions
	return len(conditions) == 1 && conditions[0] == p.certificatePolicy().MatchConditions[0]
}

// decodedRequest ends with the variable der, which is empty unless the request is one block of PEM.
// A policy sees that PEM in base64, so there are two layers to take off.
func decodedRequest() []admissionv1.Variable {
	const label = "CERTIFICATE REQUEST-----"
	// Each group of four characters gives a number n of three bytes. Padding gives zeros.
	decode := func(text, eachNumber string) string {
		digit := func(at int) string { return fmt.Sprintf("variables.base64.indexOf(g.charAt(%d))", at) }
		number := fmt.Sprintf("((%s * 64 + %s) * 64 + %s) * 64 + %s", digit(0), digit(1), digit(2), digit(3))
		return fmt.Sprintf("%s.replace('=', 'A').findAll('....').map(g, %s).map(n, %s).join()", text, number, eachNumber)
	}
	const asText = "variables.ascii.charAt(n / 65536) + variables.ascii.charAt(n / 256 % 256) + variables.ascii.charAt(n % 256)"
	return []admissionv1.Variable{
		{Name: "base64", Expression: "'" + base64Alphabet + "'"},
		{Name: "ascii", Expression: "'" + asciiTable() + "'"},
		{Name: "pem", Expression: decode("oldObject.spec.request", asText)},
		{Name: "block", Expression: "variables.pem.matches('^-----BEGIN " + label + "![A-Za-z0-9+/!]+=*!-----END " + label + "![?]*$')" +
			" ? variables.pem.split('-----')[2].replace('!', '') : ''"},
		{Name: "der", Expression: decode("variables.block", "'%x'.format([16777216 + n]).substring(1)")},
	}
}

// asciiTable has each character of PEM at its code, ! at that of the newline, and ? at all others.
func asciiTable() string {
	table := []byte(strings.Repeat("?", 128))
	for _, c := range base64Alphabet + "=- " {
		table[c] = byte(c)
	}
	table['\n'] = '!'
	return string(table)
}

// hexByte takes a CEL integer, and gives its two digits.
func hexByte(number string) string { return "'%x'.format([256 + " + number + "]).substring(1)" }

// derLength is the length of an element that holds the common name and some more bytes.
func derLength(more int) string { return hexByte(fmt.Sprintf("size(variables.name) + %d", more)) }

var (
	commonName    = admissionv1.Variable{Name: "name", Expression: "'system:node:' + variables.node"}
	subjectAndKey = admissionv1.Variable{Name: "subjectAndKey", Expression: strings.Join([]string{
		"'30'", derLength(34), "'" + derOrganization + "31'", derLength(9), "'30'", derLength(7), "'060355040313'", derLength(0),
		"'%x'.format([variables.name])", "'" + derKey + "'",
	}, " + ")}
	requestBody = admissionv1.Variable{Name: "body", Expression: "variables.der.substring(size(variables.der.find('" + derStart + "')))"}
	attributes  = admissionv1.Variable{
		Name: "attributes", Expression: fmt.Sprintf("variables.body.substring(size(variables.subjectAndKey) + %d)", keyDigits),
	}
	// ownAddresses come from the pod, which the fence keeps farnode from changing.
	ownAddresses = admissionv1.Variable{Name: "addresses", Expression: "[string(params.status.?podIP.orValue('')), " +
		"string(params.metadata.?annotations[?'" + marks.AddressAnnotation + "'].orValue(''))].filter(a, a != '')"}

	namesIPv4 = "variables.attributes.startsWith('" + derIPv4 + "' + a.split('.').map(b, " + hexByte("int(b)") + ").join())"
	namesIPv6 = fmt.Sprintf("variables.attributes.substring(0, %d).matches('^%s' + %s + '$')", len(derIPv6)+32, derIPv6,
		"a.lowerAscii().split('::').map(half, half.findAll('[^:]+').map(g, ('000' + g).substring(size(g) - 1)).join()).join('(0000)+')")
)
