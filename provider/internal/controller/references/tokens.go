package references

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

var (
	// tokenPattern matches a JSON Web Token, and captures its payload.
	tokenPattern = regexp.MustCompile(`eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]+`)
	// loginPattern captures a user and password in base64, as a pull secret holds them.
	loginPattern = regexp.MustCompile(`"auth"\s*:\s*"([A-Za-z0-9+/=]+)"`)
)

// tokenPayload has the account of a bound token, or of one that was made for a Secret.
type tokenPayload struct {
	Bound struct {
		Namespace string `json:"namespace"`
		Account   struct {
			Name string    `json:"name"`
			UID  types.UID `json:"uid"`
		} `json:"serviceaccount"`
	} `json:"kubernetes.io"`
	Namespace string    `json:"kubernetes.io/serviceaccount/namespace"`
	Name      string    `json:"kubernetes.io/serviceaccount/service-account.name"`
	UID       types.UID `json:"kubernetes.io/serviceaccount/service-account.uid"`
}

// tokenAccounts returns the service accounts, of any cluster, whose tokens are in the content.
func (c *content) tokenAccounts() sets.Set[marks.Source] {
	accounts := sets.New[marks.Source]()
	findTokens := func(value []byte) {
		for _, token := range tokenPattern.FindAllSubmatch(value, -1) {
			if account, ok := accountIn(string(token[1])); ok {
				accounts.Insert(account)
			}
		}
	}
	search := func(value []byte) {
		findTokens(value)
		for _, login := range loginPattern.FindAllSubmatch(value, -1) {
			decoded, _ := base64.StdEncoding.DecodeString(string(login[1])) // What comes before a fault is searched too.
			findTokens(decoded)
		}
	}
	for _, value := range c.binary {
		search(value)
	}
	for _, value := range c.text {
		search([]byte(value))
	}
	return accounts
}

func accountIn(encodedPayload string) (account marks.Source, ok bool) {
	var payload tokenPayload
	data, err := base64.RawURLEncoding.DecodeString(encodedPayload)
	if err != nil || json.Unmarshal(data, &payload) != nil {
		return account, false
	}
	account.Namespace = cmp.Or(payload.Bound.Namespace, payload.Namespace)
	account.Name = cmp.Or(payload.Bound.Account.Name, payload.Name)
	account.UID = cmp.Or(payload.Bound.Account.UID, payload.UID)
	problems := append(validation.IsDNS1123Label(account.Namespace), validation.IsDNS1123Subdomain(account.Name)...)
	return account, len(problems) == 0
}

// checkForHostTokens refuses content with a token of one of the host's service accounts. It goes by the account's UID,
// because many clusters have the same issuer, and a token for another cluster is the workload's to use.
func (c *Controller) checkForHostTokens(ctx context.Context, ref marks.Reference, selected *content) error {
	for account := range selected.tokenAccounts() {
		found, err := c.options.Host.Core.CoreV1().ServiceAccounts(account.Namespace).Get(ctx, account.Name, metav1.GetOptions{})
		switch {
		case cluster.IsGone(err, account.Name):
		case err != nil:
			return fault.Wait(fault.HostError, "farnode cannot tell whether a token in %s %q is the host's: %v", ref.Kind, ref.Name, err)
		case found.UID == account.UID:
			return tokenRefusal(ref)
		}
	}
	return nil
}

func tokenRefusal(ref marks.Reference) error {
	return fault.Refuse("%s %q holds a service account token of the host, which never leaves it", ref.Kind, ref.Name)
}
